#include "output/json_lines.h"

#include "base/json.h"
#include "base/text.h"
#include "event/sample.h"
#include "event/values.h"

static void append_list(GString *out, const int64_t *integers, int count)
{
    g_string_append_c(out, '[');
    text_append_dims(out, integers, count, ',');
    g_string_append_c(out, ']');
}

static void append_dims(GString *out, const char *key, const int64_t *dims, int rank)
{
    json_add_key(out, key);
    if (rank == UNKNOWN_RANK)
        g_string_append(out, "null");
    else
        append_list(out, dims, rank);
}

static void append_contents(GString *out, const struct tensor *tensor)
{
    if (tensor->contents.state == CONTENTS_COPIED) {
        json_add_key(out, "values");
        values_append(out, tensor, VALUES_JSON);
    } else if (tensor->contents.state != CONTENTS_NONE) {
        json_add_text(out, "values_missing", values_absence(tensor));
    }
}

static void append_tensors(GString *out, const struct event *event)
{
    json_add_key(out, "tensors");
    g_string_append_c(out, '[');
    for (unsigned i = 0; i < event->tensor_count; i++) {
        const struct tensor *tensor = &event->tensors[i];
        g_string_append(out, i ? ",{" : "{");
        json_add_text(out, "role", tensor->role == TENSOR_IN ? "in" : "out");
        json_add_text(out, "dtype", tensor->dtype);
        append_dims(out, "shape", tensor->shape, tensor->rank);
        if (tensor->strided)
            append_dims(out, "strides", tensor->strides, tensor->rank);
        json_add_text(out, "device", tensor->device);
        append_contents(out, tensor);
        g_string_append_c(out, '}');
    }
    g_string_append_c(out, ']');
}

/* A quick test that spares most events a hash table. */
static bool may_repeat_a_key(const struct event *event)
{
    uint64_t seen = 0;

    for (unsigned i = 0; i < event->attribute_count; i++) {
        const char *key = event->attributes[i].key;
        const uint64_t bit = UINT64_C(1) << g_str_hash(key) % 61;
        if (seen & bit || !g_str_is_ascii(key))
            return true;
        seen |= bit;
    }
    return false;
}

/* The last attribute with each key. Keys are compared as they print, which is as valid UTF-8. */
static GHashTable *last_of_each_key(const struct event *event)
{
    GHashTable *last = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (unsigned i = 0; i < event->attribute_count; i++)
        g_hash_table_insert(last, g_utf8_make_valid(event->attributes[i].key, -1),
                            &event->attributes[i]);
    return last;
}

static bool is_overridden(GHashTable *last, const struct attribute *attribute)
{
    g_autofree char *key = g_utf8_make_valid(attribute->key, -1);

    return g_hash_table_lookup(last, key) != attribute;
}

static void append_lines(GString *out, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    g_string_append_c(out, '[');
    for (char **line = lines; *line && (**line || line[1]); line++)
        text_append_json(g_string_append(out, line == lines ? "" : ","), *line);
    g_string_append_c(out, ']');
}

static void append_attributes(GString *out, const struct event *event)
{
    g_autoptr(GHashTable) last = may_repeat_a_key(event) ? last_of_each_key(event) : NULL;

    json_add_key(out, "attributes");
    g_string_append_c(out, '{');
    for (unsigned i = 0; i < event->attribute_count; i++) {
        const struct attribute *attribute = &event->attributes[i];
        if (last && is_overridden(last, attribute))
            continue;
        json_add_key(out, attribute->key);
        if (is_native_stack(event, attribute))
            append_lines(out, attribute->text);
        else if (attribute->type == ATTRIBUTE_TEXT)
            text_append_json(out, attribute->text);
        else if (attribute->type == ATTRIBUTE_INT)
            text_append_signed(out, attribute->integer);
        else if (attribute->type == ATTRIBUTE_INTS)
            append_list(out, attribute->integers, (int)attribute->count);
        else
            values_append_real(out, attribute->real, VALUES_JSON);
    }
    g_string_append_c(out, '}');
}

static void append_stack(GString *out, const GArray *stack)
{
    json_add_key(out, "stack");
    for (unsigned i = 0; i < stack->len; i++) {
        g_string_append(out, i ? "},{" : "[{");
        json_add_text(out, "file", stack_frame_at(stack, i)->file);
        json_add_count(out, "line", stack_frame_at(stack, i)->line);
        json_add_text(out, "function", stack_frame_at(stack, i)->function);
    }
    g_string_append(out, "}]");
}

static void add_context(GString *out, const struct context *context, const char *module)
{
    for (enum context_key key = 0; key < CONTEXT_KEYS; key++)
        json_add_any_text(out, context_key_names[key],
                          key == CONTEXT_MODULE ? module : context_text(context, key));
    if (context && context->stack->len)
        append_stack(out, context->stack);
}

void json_add_context(GString *out, const struct context *context)
{
    add_context(out, context, context_text(context, CONTEXT_MODULE));
}

static void append_common(GString *out, const struct event *event, const char *kind,
                          const char *level)
{
    g_string_append_c(out, '{');
    json_add_count(out, "time_ns", event->time_ns);
    json_add_count(out, "pid", event->pid);
    json_add_count(out, "tid", event->tid);
    json_add_text(out, "runtime", event->runtime);
    json_add_text(out, "kind", kind);
    json_add_text(out, "level", level);
    json_add_text(out, "component", component_name(event->components));
    json_add_text(out, "name", event->name);
}

void json_append_header(GString *out, const struct trace_origin *origin)
{
    const struct event start = {.time_ns = origin->monotonic_ns, .runtime = "", .name = ""};

    append_common(out, &start, "header", "info");
    json_add_count(out, "wall_time_ns", origin->wall_ns);
    json_add_text(out, "host", origin->host);
    json_add_text(out, "command", origin->command);
    json_add_text(out, "version", VERSION);
    g_string_append(out, "}\n");
}

void json_append_event(GString *out, const struct event *event)
{
    static const char *const statuses[] = {"ok", "failed", "unfinished"};
    const struct attribute *count =
        event->kind == KIND_LOST ? event_attribute(event, COUNT_KEY) : NULL;

    append_common(out, event, kind_names(event->kind)->json, kind_names(event->kind)->level);
    if (event->kind < KIND_GAP) {
        json_add_count(out, "id", event->id);
        if (event->parent_id)
            json_add_count(out, "parent_id", event->parent_id);
        json_add_count(out, "depth", event->depth);
    }
    if (count)
        json_add_count(out, "count", count->integer);
    if (*event->engine)
        json_add_text(out, "engine", event->engine);
    if (event->timed) {
        json_add_count(out, "duration_ns", event->duration_ns);
        if (event->probe_ns)
            json_add_count(out, "probe_ns", event->probe_ns);
        json_add_text(out, "status", statuses[event->status]);
    }
    if (cache_state_name(event->cache_state))
        json_add_text(out, "cache", cache_state_name(event->cache_state));
    if (event->kind == TT_KIND_DEBUGINFO)
        json_add_count(out, "debug_level", event->debug_level);
    if (event->tensor_count || event->kind == TT_KIND_EXEC)
        append_tensors(out, event);
    if (event->attribute_count && !count)
        append_attributes(out, event);
    add_context(out, event->context, event_context_text(event, CONTEXT_MODULE));
    if (event->cut)
        g_string_append(out, ",\"cut\":true");
    g_string_append(out, "}\n");
}
