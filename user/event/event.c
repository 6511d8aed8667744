#include "event/event.h"

#include <string.h>

#define obstack_chunk_alloc g_malloc
#define obstack_chunk_free g_free

#define CHUNK_BYTES 1024

struct event *event_new(void)
{
    struct event *event = g_new0(struct event, 1);

    event->memory.bytes = g_new(struct obstack, 1);
    obstack_begin(event->memory.bytes, CHUNK_BYTES);
    event->memory.start = obstack_alloc(event->memory.bytes, 0);
    event_reset(event);
    return event;
}

void event_free(struct event *event)
{
    obstack_free(event->memory.bytes, NULL);
    g_free(event->memory.bytes);
    g_free(event->tensors);
    g_free(event->attributes);
    g_free(event);
}

void event_reset(struct event *event)
{
    obstack_free(event->memory.bytes, event->memory.start);
    *event = (struct event){.runtime = "",
                            .name = "",
                            .engine = "",
                            .tensors = event->tensors,
                            .attributes = event->attributes,
                            .memory = event->memory};
}

char *event_keep(struct event *event, const void *bytes, size_t size)
{
    return obstack_copy0(event->memory.bytes, bytes, (int)size);
}

struct tensor *event_add_tensor(struct event *event, enum tensor_role role, const char *dtype)
{
    if (event->tensor_count == event->memory.tensor_room) {
        event->memory.tensor_room = 2 * event->memory.tensor_room + 4;
        event->tensors = g_renew(struct tensor, event->tensors, event->memory.tensor_room);
    }
    struct tensor *tensor = &event->tensors[event->tensor_count++];
    for (; tensor > event->tensors && tensor[-1].role > role; tensor--)
        tensor[0] = tensor[-1];
    *tensor = (struct tensor){.role = role, .dtype = dtype, .device = "cpu", .rank = UNKNOWN_RANK};
    return tensor;
}

static struct attribute *add_attribute(struct event *event, struct attribute attribute)
{
    if (event->attribute_count == event->memory.attribute_room) {
        event->memory.attribute_room = 2 * event->memory.attribute_room + 4;
        event->attributes =
            g_renew(struct attribute, event->attributes, event->memory.attribute_room);
    }
    event->attributes[event->attribute_count] = attribute;
    return &event->attributes[event->attribute_count++];
}

struct attribute *event_add_text(struct event *event, const char *key, const char *text)
{
    return add_attribute(event, (struct attribute){key, ATTRIBUTE_TEXT, .text = text});
}

struct attribute *event_add_int(struct event *event, const char *key, int64_t value)
{
    return add_attribute(event, (struct attribute){key, ATTRIBUTE_INT, .integer = value});
}

struct attribute *event_add_float(struct event *event, const char *key, double value)
{
    return add_attribute(event, (struct attribute){key, ATTRIBUTE_FLOAT, .real = value});
}

const struct attribute *event_attribute(const struct event *event, const char *key)
{
    for (unsigned i = 0; i < event->attribute_count; i++)
        if (strcmp(event->attributes[i].key, key) == 0)
            return &event->attributes[i];
    return NULL;
}

const char *event_text(const struct event *event, const char *key)
{
    const struct attribute *attribute = event_attribute(event, key);

    return attribute && attribute->type == ATTRIBUTE_TEXT ? attribute->text : NULL;
}

void tensor_set_strides(struct tensor *tensor, const int64_t *strides)
{
    uint64_t contiguous = 1;

    tensor->strided = false;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        tensor->strides[i] = strides[i];
        tensor->strided |= tensor->shape[i] != 1 && (uint64_t)strides[i] != contiguous;
        contiguous *= (uint64_t)tensor->shape[i];
    }
    tensor->strided &= contiguous != 0;
}
