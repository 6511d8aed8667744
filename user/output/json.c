#include "output/json.h"

#include "base/text.h"
#include "output/values.h"

static void append_key(GString *out, const char *key)
{
    if (out->str[out->len - 1] != '{')
        g_string_append_c(out, ',');
    text_append_json(out, key);
    g_string_append_c(out, ':');
}

static void append_number(GString *out, const char *key, uint64_t number)
{
    append_key(out, key);
    text_append_unsigned(out, number);
}

static void append_string(GString *out, const char *key, const char *text)
{
    append_key(out, key);
    text_append_json(out, text);
}

static void append_list(GString *out, const int64_t *integers, int count)
{
    g_string_append_c(out, '[');
    text_append_dims(out, integers, count, ',');
    g_string_append_c(out, ']');
}

static void append_dims(GString *out, const char *key, const int64_t *dims, int rank)
{
    append_key(out, key);
    if (rank == UNKNOWN_RANK)
        g_string_append(out, "null");
    else
        append_list(out, dims, rank);
}

static void append_contents(GString *out, const struct tensor *tensor)
{
    if (tensor->contents.state == CONTENTS_COPIED) {
        append_key(out, "values");
        values_append(out, tensor, VALUES_JSON);
    } else if (tensor->contents.state != CONTENTS_NONE) {
        append_string(out, "values_missing", values_absence(tensor));
    }
}

static void append_tensors(GString *out, const struct event *event)
{
    append_key(out, "tensors");
    g_string_append_c(out, '[');
    for (unsigned i = 0; i < event->tensor_count; i++) {
        const struct tensor *tensor = &event->tensors[i];
        g_string_append(out, i ? ",{" : "{");
        append_string(out, "role", tensor->role == TENSOR_IN ? "in" : "out");
        append_string(out, "dtype", tensor->dtype);
        append_dims(out, "shape", tensor->shape, tensor->rank);
        if (tensor->strided)
            append_dims(out, "strides", tensor->strides, tensor->rank);
        append_string(out, "device", tensor->device);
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

static void append_attributes(GString *out, const struct event *event)
{
    g_autoptr(GHashTable) last = may_repeat_a_key(event) ? last_of_each_key(event) : NULL;

    append_key(out, "attributes");
    g_string_append_c(out, '{');
    for (unsigned i = 0; i < event->attribute_count; i++) {
        const struct attribute *attribute = &event->attributes[i];
        if (last && is_overridden(last, attribute))
            continue;
        append_key(out, attribute->key);
        if (attribute->type == ATTRIBUTE_TEXT)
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

static void append_common(GString *out, const struct event *event, const char *kind,
                          const char *level)
{
    g_string_append_c(out, '{');
    append_number(out, "time_ns", event->time_ns);
    append_number(out, "pid", event->pid);
    append_number(out, "tid", event->tid);
    append_string(out, "runtime", event->runtime);
    append_string(out, "kind", kind);
    append_string(out, "level", level);
    append_string(out, "component", component_name(event->components));
    append_string(out, "name", event->name);
}

void json_append_header(GString *out, const struct trace_origin *origin)
{
    const struct event start = {.time_ns = origin->monotonic_ns, .runtime = "", .name = ""};

    append_common(out, &start, "header", "info");
    append_number(out, "wall_time_ns", origin->wall_ns);
    append_string(out, "host", origin->host);
    append_string(out, "command", origin->command);
    append_string(out, "version", VERSION);
    g_string_append(out, "}\n");
}

void json_append_event(GString *out, const struct event *event)
{
    static const char *const statuses[] = {"ok", "failed", "unfinished"};
    const struct attribute *count =
        event->kind == KIND_LOST ? event_attribute(event, "count") : NULL;

    append_common(out, event, kind_names(event->kind)->json, kind_names(event->kind)->level);
    if (event->kind < KIND_GAP) {
        append_number(out, "id", event->id);
        if (event->parent_id)
            append_number(out, "parent_id", event->parent_id);
        append_number(out, "depth", event->depth);
    }
    if (count)
        append_number(out, "count", count->integer);
    if (*event->engine)
        append_string(out, "engine", event->engine);
    if (event->timed) {
        append_number(out, "duration_ns", event->duration_ns);
        if (event->probe_ns)
            append_number(out, "probe_ns", event->probe_ns);
        append_string(out, "status", statuses[event->status]);
    }
    if (cache_state_name(event->cache_state))
        append_string(out, "cache", cache_state_name(event->cache_state));
    if (event->kind == TT_KIND_DEBUGINFO)
        append_number(out, "debug_level", event->debug_level);
    if (event->tensor_count || event->kind == TT_KIND_EXEC)
        append_tensors(out, event);
    if (event->attribute_count && !count)
        append_attributes(out, event);
    if (event->cut)
        g_string_append(out, ",\"cut\":true");
    g_string_append(out, "}\n");
}
