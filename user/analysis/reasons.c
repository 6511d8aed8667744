#include "analysis/reasons.h"

#define MAX_PLACES 4096

/* Most implementations are for another processor or another type, which says little. */
enum weight { ABOUT_PROCESSOR, ABOUT_TYPE, ABOUT_PROBLEM };

struct reason {
    enum weight weight;
    uint64_t components; /* of all messages at its place */
    char *text;
};

static void reason_free(void *reason)
{
    g_free(((struct reason *)reason)->text);
    g_free(reason);
}

GHashTable *reasons_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, reason_free);
}

static char *place_of(const char *operation, const char *line, const char *module)
{
    return g_strjoin("\n", operation, line, module, NULL);
}

/* Empty if no operation around the message is probed. */
static const char *outermost_operation(const struct event *message)
{
    const char *name = "";

    for (const struct event *span = message->enclosing; span; span = span->enclosing)
        name = span->kind == TT_KIND_EXEC && span->components & ~TT_GRAPH ? span->name : name;
    return name;
}

static enum weight weight_of(const char *text)
{
    return strstr(text, " isa")       ? ABOUT_PROCESSOR
           : strstr(text, "datatype") ? ABOUT_TYPE
                                      : ABOUT_PROBLEM;
}

/* Implementations are tried from the most special to the most general, so the later of two equal
 * reasons is kept. Reorders are made on the way, for any operation. */
void reasons_add(GHashTable *reasons, const struct event *message)
{
    const char *source = event_text(message, SOURCE_KEY), *impl = event_text(message, IMPL_KEY);
    g_autofree char *place =
        place_of(outermost_operation(message), event_context_text(message, CONTEXT_LINE),
                 event_context_text(message, CONTEXT_MODULE));
    struct reason *reason = g_hash_table_lookup(reasons, place);

    if (!source || message->components & TT_REORDER ||
        (!reason && g_hash_table_size(reasons) == MAX_PLACES))
        return;
    if (!reason)
        g_hash_table_insert(reasons, g_steal_pointer(&place), reason = g_new0(struct reason, 1));
    reason->components |= message->components & ~TT_PRIMITIVE;
    if (weight_of(message->name) < reason->weight)
        return;
    reason->weight = weight_of(message->name);
    g_free(reason->text);
    reason->text = g_strdup_printf("%s%s\"%s\" (%s)", impl ? impl : "", impl ? ": " : "",
                                   message->name, source);
}

const char *reasons_find(GHashTable *reasons, const struct profile_row *row)
{
    const char *line = row->texts[CONTEXT_LINE], *module = row->texts[CONTEXT_MODULE];
    g_autofree char *inside = place_of(row->operation, line, module);
    g_autofree char *beside = place_of("", line, module);
    const struct reason *own = g_hash_table_lookup(reasons, inside);
    const struct reason *near = g_hash_table_lookup(reasons, beside);

    if (own)
        return own->text;
    /* Where several kinds of operations were dispatched, the reason might be another's. */
    return near && __builtin_popcountll(near->components) <= 1 ? near->text : NULL;
}
