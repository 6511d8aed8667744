#include "output/verbose.h"

#include "base/text.h"
#include "event/sample.h"
#include "event/values.h"

#include <inttypes.h>
#include <string.h>

void verbose_append_heading(GString *out, const struct line_style *style)
{
    g_string_append(out, style->timestamp ? "tensortrace,timestamp," : "tensortrace,");
    g_string_append(
        out,
        "pid,tid,depth,runtime,operation,engine,component,name,tensors,attributes,exec_time\n");
}

void verbose_append_operation(GString *out, const struct event *event)
{
    const char *outcome = event->status == STATUS_FAILED ? "failed"
                          : event->status == STATUS_UNFINISHED
                              ? "unfinished"
                              : cache_state_name(event->cache_state);

    text_append(out, kind_names(event->kind)->operation);
    if (outcome) {
        text_append(out, ":");
        g_string_append(out, outcome);
    }
}

/* Sizes are written like a shape, as 2x3. Coordinates get brackets, since 0x3 would look
 * hexadecimal. */
static void append_ints(GString *out, const struct attribute *attribute)
{
    const bool list =
        strcmp(attribute->key, COORDINATES_KEY) == 0 || strcmp(attribute->key, FIRST_KEY) == 0;

    g_string_append(out, list ? "[" : "");
    text_append_dims(out, attribute->integers, (int)attribute->count, list ? ',' : 'x');
    g_string_append(out, list ? "]" : "");
}

static void append_attribute(GString *out, size_t start, const struct attribute *attribute)
{
    if (out->len > start)
        text_append(out, " ");
    text_append_escaped(out, attribute->key);
    text_append(out, ":");
    if (attribute->type == ATTRIBUTE_TEXT)
        text_append_escaped(out, attribute->text);
    else if (attribute->type == ATTRIBUTE_INT && strcmp(attribute->key, ADDRESS_KEY) == 0)
        g_string_append_printf(out, "%#" PRIx64, attribute->integer);
    else if (attribute->type == ATTRIBUTE_INT)
        text_append_signed(out, attribute->integer);
    else if (attribute->type == ATTRIBUTE_INTS)
        append_ints(out, attribute);
    else
        g_string_append_printf(out, "%g", attribute->real);
}

static void append_innermost_function(GString *out, size_t start, const char *stack)
{
    g_autofree char *function = g_strndup(stack, strcspn(stack, "\n"));

    append_attribute(out, start, &(struct attribute){NATIVE_KEY, ATTRIBUTE_TEXT, .text = function});
}

/* Labelled `values` if there is one tensor, else in0, in1, out0... */
static void append_contents(GString *out, size_t start, const struct event *event)
{
    unsigned seen[] = {[TENSOR_IN] = 0, [TENSOR_OUT] = 0};

    for (unsigned i = 0; i < event->tensor_count; i++) {
        const struct tensor *tensor = &event->tensors[i];
        const unsigned index = seen[tensor->role]++;
        if (tensor->contents.state == CONTENTS_NONE)
            continue;
        if (out->len > start)
            text_append(out, " ");
        if (event->tensor_count == 1)
            g_string_append(out, "values:");
        else
            g_string_append_printf(out, "%s%u:", tensor->role == TENSOR_IN ? "in" : "out", index);
        if (tensor->contents.state == CONTENTS_COPIED)
            values_append(out, tensor, VALUES_COMPACT);
        else
            g_string_append(out, values_absence(tensor));
    }
}

void verbose_append_attributes(GString *out, const struct event *event)
{
    const size_t start = out->len;

    if (event->kind == TT_KIND_DEBUGINFO)
        append_attribute(
            out, start, &(struct attribute){"level", ATTRIBUTE_INT, .integer = event->debug_level});
    for (unsigned i = 0; i < event->attribute_count; i++)
        if (is_native_stack(event, &event->attributes[i]))
            append_innermost_function(out, start, event->attributes[i].text);
        else if (!event->attributes[i].lengthy)
            append_attribute(out, start, &event->attributes[i]);
    for (enum context_key key = 0; event->context && key < CONTEXT_KEYS; key++) {
        const struct attribute part = {context_key_names[key], ATTRIBUTE_TEXT,
                                       .text = event_context_text(event, key)};
        if (*part.text)
            append_attribute(out, start, &part);
    }
    append_contents(out, start, event);
    if (event->cut)
        g_string_append(out, out->len > start ? " cut" : "cut");
}

static void append_field(GString *out, const struct event *event,
                         void (*append)(GString *, const struct event *))
{
    const size_t start = out->len;

    append(out, event);
    text_finish_csv_field(out, start);
    text_append(out, ",");
}

void verbose_append_event(GString *out, const struct event *event, const struct line_style *style)
{
    text_append(out, "tensortrace,");
    if (style->timestamp) {
        text_append_timestamp(out, event->time_ns + style->wall_offset_ns);
        text_append(out, ",");
    }
    text_append_dims(out, (const int64_t[]){event->pid, event->tid, event->depth}, 3, ',');
    text_append(out, ",");
    text_append_csv_field(out, event->runtime);
    verbose_append_operation(out, event);
    text_append(out, ",");
    text_append_csv_field(out, event->engine);
    text_append_csv_field(out, component_name(event->components));
    text_append_csv_field(out, event->name);
    append_field(out, event, tensors_append_text);
    append_field(out, event, verbose_append_attributes);
    if (event->timed)
        text_append_ms(out, event->duration_ns);
    text_append(out, "\n");
}
