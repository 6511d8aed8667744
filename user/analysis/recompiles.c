#include "analysis/recompiles.h"

#include "analysis/advice.h"
#include "base/table.h"
#include "event/tensor_text.h"

#define MAX_FUNCTIONS 4096
#define MAX_INPUTS_BYTES 4096
#define MAX_CHANGES 4 /* tensors that the advice lists */
#define ROLE "in:"

/* One function in one process. */
struct function {
    char *name, *defined;
    GStrv inputs; /* of its latest call or compile */
    uint64_t recompiles, ns;

    /* Of the latest recompile: the inputs that differed, the compiler's own reason, and the line of
     * the call. */
    GString *before, *after, *reason, *caller;
};

struct recompiles {
    GHashTable *functions;
};

static void function_free(void *pointer)
{
    struct function *function = pointer;

    g_free(function->name);
    g_free(function->defined);
    g_strfreev(function->inputs);
    g_string_free(function->before, true);
    g_string_free(function->after, true);
    g_string_free(function->reason, true);
    g_string_free(function->caller, true);
    g_free(function);
}

struct recompiles *recompiles_new(void)
{
    struct recompiles *recompiles = g_new(struct recompiles, 1);

    recompiles->functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, function_free);
    return recompiles;
}

void recompiles_free(struct recompiles *recompiles)
{
    g_hash_table_unref(recompiles->functions);
    g_free(recompiles);
}

/* NULL if the event names none, or there are too many. */
static struct function *function_of(struct recompiles *recompiles, const struct event *event)
{
    const char *name = event_text(event, FUNCTION_KEY), *defined = event_text(event, DEFINED_KEY);

    if (!name || !defined)
        return NULL;
    g_autofree char *key =
        g_strdup_printf("%s\n%u\n%s\n%s", event_host(event), event->pid, name, defined);
    struct function *function = g_hash_table_lookup(recompiles->functions, key);

    /* Half of the room is kept for the functions that are compiled again. */
    if (function || g_hash_table_size(recompiles->functions) >=
                        MAX_FUNCTIONS / (event_amount(event, RECOMPILE_KEY) ? 1 : 2))
        return function;
    function = g_new(struct function, 1);
    *function =
        (struct function){g_strdup(name),     g_strdup(defined),  .before = g_string_new(NULL),
                          g_string_new(NULL), g_string_new(NULL), g_string_new(NULL)};
    g_hash_table_insert(recompiles->functions, g_steal_pointer(&key), function);
    return function;
}

static GStrv inputs_of(const struct event *event)
{
    g_autoptr(GString) text = g_string_new(NULL);

    tensors_append_text(text, event);
    shorten_text(text, MAX_INPUTS_BYTES);
    return g_strsplit(text->str, " ", -1);
}

static void append_input(GString *list, const char *input)
{
    if (input)
        g_string_append_printf(list, "%s%s", list->len ? " " : "",
                               g_str_has_prefix(input, ROLE) ? input + strlen(ROLE) : input);
}

/* If the earlier inputs are unknown, all the new ones are listed. */
static void note_changes(struct function *function, char *const *after)
{
    char *const *before = function->inputs ?: (char *[]){NULL};

    g_string_truncate(function->before, 0);
    g_string_truncate(function->after, 0);
    for (unsigned changes = 0; (*before || *after) && changes < MAX_CHANGES;) {
        if (g_strcmp0(*before, *after) != 0) {
            append_input(function->before, *before);
            append_input(function->after, *after);
            changes++;
        }
        before += *before != NULL;
        after += *after != NULL;
    }
}

void recompiles_add(struct recompiles *recompiles, const struct event *event)
{
    const bool is_compile = event->kind == TT_KIND_COMPILE;
    const bool is_call = event->kind == TT_KIND_EXEC && event->components & TT_GRAPH;
    struct function *function = is_compile || is_call ? function_of(recompiles, event) : NULL;

    if (!function)
        return;
    GStrv inputs = inputs_of(event);
    if (is_compile && event_amount(event, RECOMPILE_KEY)) {
        function->recompiles++;
        function->ns += event->duration_ns;
        g_string_assign(function->reason, event_text(event, REASON_KEY) ?: "");
        g_string_assign(function->caller, event_context_text(event, CONTEXT_LINE));
        note_changes(function, inputs);
    }
    g_strfreev(function->inputs);
    function->inputs = inputs;
}

static char *describe(const struct function *function)
{
    const char *before = function->before->str, *after = function->after->str;
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%s, at %s, was compiled again", function->name,
                    line_for_people(function->defined));
    if (function->recompiles > 1)
        g_string_append_printf(text, " %" G_GUINT64_FORMAT " times", function->recompiles);
    append_duration(g_string_append(text, ", which took "), (double)function->ns);
    if (function->caller->len) /* the function may be a library's wrapper */
        g_string_append_printf(text, ". It was called at %s",
                               line_for_people(function->caller->str));
    if (*before && *after)
        g_string_append_printf(text, ". Its inputs changed from %s to %s", before, after);
    else if (*after)
        g_string_append_printf(text, ". Its inputs were %s", after);
    if (function->reason->len)
        g_string_append_printf(text, ". The guard that failed: %s", function->reason->str);
    g_string_append(text, *before || *after
                              ? ". Pad inputs to a few shapes, or compile with dynamic=True."
                              : ". Keep what it depends on constant, or pass that as a tensor.");
    return g_string_free(text, false);
}

void recompiles_advise(const struct recompiles *recompiles, GArray *advice)
{
    const struct function *worst = NULL, *function;
    GHashTableIter each;

    g_hash_table_iter_init(&each, recompiles->functions);
    while (g_hash_table_iter_next(&each, NULL, (void **)&function))
        if (function->recompiles && (!worst || function->ns > worst->ns))
            worst = function;
    if (!worst)
        return;
    const struct advice found = {"recompiling",
                                 describe(worst),
                                 {{"function", .text = worst->name},
                                  {"line", .text = worst->defined},
                                  {"recompiles", .number = (double)worst->recompiles},
                                  {"compile_ns", .number = (double)worst->ns},
                                  {"shapes_before", .text = worst->before->str},
                                  {"shapes_after", .text = worst->after->str},
                                  {"reason", .text = worst->reason->str}}};
    g_array_append_val(advice, found);
}
