#include "runtimes/onednn/info.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtimes/onednn/describe.h"
#include "runtimes/onednn/messages.h"

#include <string.h>

enum field {
    ENGINE,
    KIND,
    IMPLEMENTATION,
    DIRECTION,
    DESCRIPTORS,
    ATTRIBUTES,
    AUXILIARY,
    PROBLEM,
    FIELD_COUNT
};

static bool split(char *text, char *fields[FIELD_COUNT + 1])
{
    for (int i = 0; i < FIELD_COUNT; i++)
        fields[i] = strsep(&text, ",");
    fields[FIELD_COUNT] = NULL;
    return fields[PROBLEM] && !text;
}

static char *keep_string(struct event *event, const GString *text)
{
    return event_keep(event, text->str, text->len);
}

static const char *with_actual_dims(struct library *library, const struct arguments *arguments,
                                    char **fields, struct event *event)
{
    g_autoptr(GString) descriptors = g_string_new(NULL), problem = g_string_new(NULL);

    describe_operands(library, descriptors, problem, arguments_get(arguments, ARG_SRC),
                      event->components & TT_MATMUL ? arguments_get(arguments, ARG_WEIGHTS) : NULL,
                      arguments_get(arguments, ARG_BIAS), arguments_get(arguments, ARG_DST));
    fields[DESCRIPTORS] = keep_string(event, descriptors);
    fields[PROBLEM] = keep_string(event, problem);

    g_autofree char *whole = g_strjoinv(",", fields);
    return event_keep(event, whole, strlen(whole));
}

/* alg:eltwise_relu alpha:0 */
static void add_pairs(char *pairs, struct event *event)
{
    for (char *value; (value = strsep(&pairs, " "));) {
        const char *key = strsep(&value, ":");
        if (value && *value)
            event_add_text(event, g_str_has_prefix(key, "attr-") ? key + strlen("attr-") : key,
                           value);
    }
}

/* Cuts the descriptors down, in place, to their tags: acdb+Acdb16a+a+acdb. */
static void add_layouts(char *descriptors, struct event *event)
{
    char *layouts = descriptors, *end = descriptors;

    for (const char *tag = descriptors; (tag = strstr(tag, ":blocked:"));) {
        tag += strlen(":blocked:");
        if (end > layouts)
            *end++ = '+';
        while (*tag && *tag != ':')
            *end++ = *tag++;
    }
    *end = 0;
    if (*layouts)
        event_add_text(event, "layouts", layouts);
}

bool info_apply(struct library *library, const char *text, size_t size,
                const struct arguments *arguments, struct event *event)
{
    const char *whole = event_keep(event, text, size);
    char *fields[FIELD_COUNT + 1];

    if (!split(event_keep(event, text, size), fields) ||
        (*event->name != '?' && strcmp(fields[KIND], event->name) != 0))
        return false;
    if (arguments->whole && library->version.major > 2 &&
        g_str_has_prefix(fields[AUXILIARY], "runtime"))
        whole = with_actual_dims(library, arguments, fields, event);

    event->engine = fields[ENGINE];
    event->name = fields[KIND];
    if (*fields[IMPLEMENTATION])
        event_add_text(event, IMPL_KEY, fields[IMPLEMENTATION]);
    if (strcmp(fields[DIRECTION], "undef") != 0)
        event_add_text(event, "prop", fields[DIRECTION]);
    add_layouts(fields[DESCRIPTORS], event);
    add_pairs(fields[ATTRIBUTES], event);
    add_pairs(fields[AUXILIARY], event);
    event_add_text(event, "problem", fields[PROBLEM]);
    event_add_text(event, library->version.major == 2 ? "info_v0" : "info", whole)->lengthy = true;
    return true;
}

static void append_template(GString *out, bool legacy, bool timestamp)
{
    g_string_append(out, legacy ? "onednn_verbose,info,prim_template:"
                                : "onednn_verbose,v1,primitive,info,template:");
    g_string_append(out, timestamp ? "timestamp," : "");
    g_string_append(out, "operation,engine,primitive,implementation,prop_kind,memory_descriptors,"
                         "attributes,auxiliary,problem_desc,exec_time\n");
}

bool info_append_native(GString *out, const struct event *event, const struct line_style *style,
                        bool first)
{
    const char *legacy = event_text(event, "info_v0"),
               *info = legacy ? legacy : event_text(event, "info");
    const char *cache_state = cache_state_name(event->cache_state);
    const char *message = event_text(event, MESSAGE_KEY);

    if (!message &&
        (!info || event->status != STATUS_OK || (event->kind != TT_KIND_EXEC && !cache_state)))
        return false;
    if (first)
        append_template(out, legacy, style->timestamp);
    g_string_append(out, legacy ? "onednn_verbose," : "onednn_verbose,v1,");
    if (style->timestamp) {
        text_append_timestamp(out, event->time_ns + style->wall_offset_ns);
        g_string_append_c(out, ',');
    }
    if (message) {
        text_append_escaped(out, message);
        g_string_append_c(out, '\n');
        return true;
    }
    g_string_append(out, legacy                           ? ""
                         : event->components & TT_GRAPH   ? "graph,"
                         : event->components & TT_UKERNEL ? "ukernel,"
                                                          : "primitive,");
    g_string_append(out, event->kind == TT_KIND_EXEC ? "exec" : "create:");
    g_string_append(out, event->kind == TT_KIND_EXEC ? "" : cache_state);
    g_string_append_c(out, ',');
    text_append_escaped(out, info);
    g_string_append_printf(out, ",%g\n", (double)event->duration_ns / NS_PER_MS);
    return true;
}
