/* Encodes the descriptions of description.h. */
#include "capture/description.h"
#include "capture/schema.h"

#include <string.h>

static void put_list(GString *out, unsigned field, const int64_t *integers, unsigned count)
{
    const size_t list = pb_begin(out, field);

    for (unsigned i = 0; i < count; i++)
        pb_put_bare(out, pb_zigzag(integers[i]));
    pb_end(out, list);
}

static void put_tensor(GString *out, const struct tensor *tensor)
{
    const size_t message = pb_begin(out, EVENT_TENSOR);

    pb_put_nonzero(out, TENSOR_IS_OUTPUT, tensor->role == TENSOR_OUT);
    pb_put_text(out, TENSOR_DTYPE, tensor->dtype);
    if (strcmp(tensor->device, "cpu") != 0)
        pb_put_text(out, TENSOR_DEVICE, tensor->device);
    if (tensor->rank != UNKNOWN_RANK)
        put_list(out, TENSOR_SHAPE, tensor->shape, tensor->rank);
    if (tensor->rank != UNKNOWN_RANK && tensor->strided)
        put_list(out, TENSOR_STRIDES, tensor->strides, tensor->rank);
    pb_put_nonzero(out, TENSOR_CONTENTS_STATE, tensor->contents.state);
    if (tensor->contents.state == CONTENTS_COPIED) {
        pb_put_number(out, TENSOR_EDGE, tensor->contents.edge);
        pb_put_bytes(out, TENSOR_CONTENTS, tensor->contents.bytes, tensor->contents.size);
    }
    pb_end(out, message);
}

static void put_attribute(GString *out, const struct attribute *attribute)
{
    const size_t message = pb_begin(out, EVENT_ATTRIBUTE);

    pb_put_text(out, VALUE_KEY, attribute->key);
    pb_put_nonzero(out, VALUE_LENGTHY, attribute->lengthy);
    switch (attribute->type) {
    case ATTRIBUTE_TEXT:
        pb_put_text(out, VALUE_TEXT, attribute->text);
        break;
    case ATTRIBUTE_INT:
        pb_put_number(out, VALUE_INT, pb_zigzag(attribute->integer));
        break;
    case ATTRIBUTE_FLOAT:
        pb_put_fixed64(out, VALUE_FLOAT, &attribute->real);
        break;
    case ATTRIBUTE_INTS:
        put_list(out, VALUE_INTS, attribute->integers, attribute->count);
    }
    pb_end(out, message);
}

static void put_identity(GString *out, const struct event *event)
{
    pb_put_number(out, EVENT_KIND, event->kind);
    pb_put_number(out, EVENT_COMPONENTS, event->components);
    pb_put_text(out, EVENT_RUNTIME, event->runtime);
    pb_put_text(out, EVENT_NAME, event->name);
}

void description_put_outline(GString *out, const struct event *event)
{
    put_identity(out, event);
    for (unsigned i = 0; i < G_N_ELEMENTS(outline_keys); i++)
        if (event_text(event, outline_keys[i]))
            put_attribute(out, event_attribute(event, outline_keys[i]));
}

void description_put(GString *out, const struct event *event)
{
    put_identity(out, event);
    pb_put_text(out, EVENT_ENGINE, event->engine);
    pb_put_nonzero(out, EVENT_TIMED, event->timed);
    pb_put_nonzero(out, EVENT_STATUS, event->status);
    pb_put_nonzero(out, EVENT_CACHE_STATE, event->cache_state);
    pb_put_nonzero(out, EVENT_DEBUG_LEVEL, event->debug_level);

    const size_t before_parts = out->len;
    for (unsigned i = 0; i < event->tensor_count; i++)
        put_tensor(out, &event->tensors[i]);
    for (unsigned i = 0; i < event->attribute_count; i++)
        put_attribute(out, &event->attributes[i]);

    const bool too_large = out->len - before_parts > MAX_FRAME_BYTES - FRAME_BYTES ||
                           event->tensor_count + event->attribute_count > MAX_PARTS;
    if (too_large)
        g_string_truncate(out, before_parts);
    pb_put_nonzero(out, EVENT_CUT, event->cut || too_large);
}
