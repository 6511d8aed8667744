/* The options that choose which events are shown. */
#include "cli/component_list.h"
#include "cli/options.h"
#include "cli/units.h"
#include "cli/verbose_spec.h"
#include "cli/words.h"
#include "decode/runtime.h"
#include "event/scans.h"

#include <string.h>

enum {
    KEY_MIN_TIME = 256,
    KEY_DEPTH,
    KEY_UNFINISHED,
    KEY_VAR,
    KEY_VALUES,
    KEY_FIND,
    KEY_PYTHON,
    KEY_MEMORY,
    KEY_STEP
};

static const struct argp_option options[] = {
    {"verbose", 'v', "SPEC", 0,
     "Kinds of event, as in ONEDNN_VERBOSE: 1 (default), 2, all, or words such as "
     "profile_create,dispatch,debuginfo=2",
     0},
    {"components", 'c', "LIST", 0, "matmul,convolution | all,-reorder | 0x4020", 0},
    {"runtime", 'r', "LIST", 0, "Only these runtimes", 0},
    {"name", 'n', "GLOB[,GLOB...]", 0, "Only operations with such a name; repeatable", 0},
    {"min-time", KEY_MIN_TIME, "TIME", 0, "Only operations that take this long: 250us, 1.5ms", 0},
    {"depth", KEY_DEPTH, "N", 0, "Only N levels of nesting in each runtime, or all", 0},
    {"unfinished", KEY_UNFINISHED, NULL, 0,
     "Report the spans of tensortrace.h that never end, for one more trap each", 0},
    {"var", KEY_VAR, "N|*", 0, "Stores to one variable of a VM, or to all, with their values", 0},
    {"values", KEY_VALUES, "N", OPTION_ARG_OPTIONAL,
     "Contents of every event's tensors: at most N elements each (default 1000), or all", 0},
    {"find", KEY_FIND, "nan|inf|nan,inf", 0,
     "Show the operations whose output has one and whose inputs have none; with -v, among other "
     "events",
     0},
    {"python", KEY_PYTHON, "off", OPTION_ARG_OPTIONAL,
     "The Python line, module and phase of each event, with autograd's nodes and ranges; implied "
     "by record, --find and --by line, module or phase",
     0},
    {"memory", KEY_MEMORY, NULL, 0,
     "Add all allocations and frees; in totals, who holds the memory", 0},
    {"step", KEY_STEP, "NAME", 0,
     "The operation, range or span that begins a step, where it is not found by itself; adds steps",
     0},
    {0},
};

/* What has been given so far. */
struct progress {
    bool verbose;
    uint64_t included;
};

/* A program may give its runtime any name, so these are only the ones that are built in. */
static void list_runtimes(GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        if (!(*runtime)->reads_header && ((*runtime)->probes.plan || (*runtime)->native))
            g_ptr_array_add(names, (char *)(*runtime)->name);
    g_ptr_array_add(names, NULL);
    words_find("help", (const char *const *)names->pdata, "runtime", error);
}

static void add_runtimes(struct selection *selection, const char *list, GError **error)
{
    g_auto(GStrv) names = words_split(list);

    if (!names[0])
        error_set(error, "no runtime was given; `tensortrace list` shows those of a process");
    else if (g_ascii_strcasecmp(names[0], "help") == 0)
        list_runtimes(error);
    for (char **name = names; *name; name++)
        g_ptr_array_add(selection->runtimes, g_strdup(*name));
}

static void add_glob(GPtrArray *globs, const char *start, const char *end)
{
    g_ptr_array_add(globs, g_strstrip(g_strndup(start, end - start)));
}

/* Splits a list of globs. A name may have commas of its own, so the whole text is a glob too, and a
 * comma does not split inside brackets, as in `gemm<float, 4>`, or after a backslash. */
static void add_globs(GPtrArray *globs, const char *text)
{
    const char *end = text + strlen(text), *start = text;
    unsigned open = 0;

    add_glob(globs, text, end);
    for (const char *at = text; at <= end; at++) {
        if (*at == '\\' && at[1]) {
            at++;
        } else if (*at && strchr("<([{", *at)) {
            open++;
        } else if (*at && strchr(">)]}", *at)) {
            open -= open > 0;
        } else if (*at ? *at == ',' && !open : start != text) {
            if (start + strspn(start, " ") < at)
                add_glob(globs, start, at);
            start = at + 1;
        }
    }
}

static void parse_depth(struct selection *selection, const char *text, GError **error)
{
    g_autofree char *typed = g_strstrip(g_strdup(text));
    uint64_t levels = UINT32_MAX;

    if (g_ascii_strcasecmp(typed, "all") == 0 || parse_count(text, 1, UINT32_MAX, &levels, error))
        selection->levels = levels;
}

static void parse_var(struct selection *selection, const char *text, GError **error)
{
    g_autofree char *typed = g_strstrip(g_strdup(text));
    uint64_t index;

    if (strcmp(typed, "*") == 0)
        selection->watched_var = EVERY_VAR;
    else if (parse_count(text, 0, INT64_MAX, &index, NULL))
        selection->watched_var = (int64_t)index;
    else
        error_set(error, "'%s' is not a variable's index; give a number, or '*' in quotes", text);
}

/* Takes the next argument if it is a count. argp takes an optional argument only after `=`, but no
 * command or file is named like a count. */
static const char *take_count(struct argp_state *state)
{
    const char *next = state->next < state->argc ? state->argv[state->next] : "";

    if (!*next || (next[strspn(next, "0123456789")] && strcmp(next, "all") != 0))
        return NULL;
    return state->argv[state->next++];
}

static void parse_values(struct tt_filter *filter, const char *text, GError **error)
{
    uint64_t limit = text ? TT_MAX_CONTENTS : DEFAULT_VALUE_LIMIT;

    if (text && g_ascii_strcasecmp(text, "all") != 0)
        parse_count(text, 0, INT64_MAX, &limit, error);
    filter->value_kinds = TARGET_KINDS;
    filter->cpu_times = true; /* so that a capture can have all that native lines show */
    filter->value_limit = MIN(limit, TT_MAX_CONTENTS);
}

static void parse_find(struct tt_filter *filter, const char *text, GError **error)
{
    g_auto(GStrv) words = words_split(text);

    if (!words[0])
        error_set(error, "nothing to find; give nan, inf or nan,inf");
    for (char **word = words; *word && !*error; word++)
        filter->find |= FIND_NAN + words_find(*word, sought_names + FIND_NAN, "value", error);
}

/* argp takes an optional argument only after `=`, but no command or file is named `off`. */
static void parse_python(struct selection *selection, const char *text, struct argp_state *state,
                         GError **error)
{
    static const char *const words[] = {"on", "off", NULL};

    if (!text && state->next < state->argc && g_strv_contains(words, state->argv[state->next]))
        text = state->argv[state->next++];
    selection->python = PYTHON_ON + (text ? MAX(words_find(text, words, "value", error), 0) : 0);
}

static void apply_environment(struct selection *selection)
{
    g_autofree char *spec = g_strdup(g_getenv("TENSORTRACE_VERBOSE"));
    g_autoptr(GError) error = NULL;

    if (!spec || !*g_strstrip(spec))
        return;
    verbose_spec_reset(selection);
    if (!verbose_spec_apply(selection, spec, &error))
        usage_error("TENSORTRACE_VERBOSE: %s", error->message);
}

/* Views make no NaN, so they are traced only if they are to be shown. */
static void select_for_find(struct selection *selection, bool alone)
{
    struct tt_filter *filter = &selection->filter;

    selection->only_findings = alone;
    filter->kinds = (alone ? 0 : filter->kinds) | KIND_BIT(TT_KIND_EXEC) | KIND_BIT(KIND_FINDING);
    filter->excluded |= alone ? TT_VIEW : 0;
}

/* Without -v, --var and --find show nothing else. */
static void finish(struct selection *selection, const struct progress *progress)
{
    const bool watching = selection->watched_var != NO_VAR;
    const bool has_find = selection->filter.find;

    if (!progress->verbose && (watching || has_find))
        verbose_spec_reset(selection);
    if (!progress->verbose)
        apply_environment(selection);
    if (has_find || selection->python == PYTHON_ON)
        selection_imply_python(selection);
    if (selection->filter.all_memory) {
        selection->filter.kinds |= KIND_BIT(TT_KIND_MEMORY);
        selection->named_kinds |= KIND_BIT(TT_KIND_MEMORY);
    }
    if (has_find)
        select_for_find(selection, !progress->verbose && !watching &&
                                       selection->filter.kinds == KIND_BIT(TT_KIND_ERROR));
    if (selection->step)
        selection->filter.kinds |= KIND_BIT(KIND_STEP);
    if (watching) {
        selection->filter.kinds |= KIND_BIT(TT_KIND_VAR);
        selection->filter.value_kinds |= KIND_BIT(TT_KIND_VAR);
        selection->named_kinds |= KIND_BIT(TT_KIND_VAR);
    }
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct selection *selection = state->input;
    struct progress *progress = state->hook;
    g_autoptr(GError) error = NULL;

    switch (key) {
    case ARGP_KEY_INIT:
        state->hook = g_new0(struct progress, 1);
        break;
    case 'v':
        if (!progress->verbose)
            verbose_spec_reset(selection);
        progress->verbose = verbose_spec_apply(selection, text, &error);
        break;
    case 'c':
        component_list_parse(text, &progress->included, &selection->filter.excluded, &error);
        selection->filter.components = progress->included ? progress->included : ALL_COMPONENTS;
        break;
    case 'r':
        add_runtimes(selection, text, &error);
        break;
    case 'n':
        add_globs(selection->globs, text);
        break;
    case KEY_MIN_TIME:
        parse_time(text, 0, &selection->filter.min_ns, &error);
        break;
    case KEY_DEPTH:
        parse_depth(selection, text, &error);
        break;
    case KEY_UNFINISHED:
        selection->unfinished = true;
        break;
    case KEY_VALUES:
        parse_values(&selection->filter, text ? text : take_count(state), &error);
        break;
    case KEY_FIND:
        parse_find(&selection->filter, text, &error);
        break;
    case KEY_PYTHON:
        parse_python(selection, text, state, &error);
        break;
    case KEY_MEMORY:
        selection->filter.all_memory = true;
        break;
    case KEY_STEP:
        selection->step = g_strstrip(text);
        if (!*text)
            error_set(&error, "no name was given; `tensortrace -v 1,range` shows those of a job");
        break;
    case KEY_VAR:
        parse_var(selection, text, &error);
        break;
    case ARGP_KEY_END:
        finish(selection, progress);
        break;
    case ARGP_KEY_FINI:
        g_free(progress);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return option_result(&selection_options, key, error);
}

const struct argp selection_options = {.options = options, .parser = parse};
