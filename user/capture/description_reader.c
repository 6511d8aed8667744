/* Decodes the descriptions of description.h, which are untrusted. */
#include "capture/description.h"
#include "capture/schema.h"

#include <string.h>

#define MAX_LIST 65536

static const char *keep(struct event *event, const struct pb_field *field)
{
    return event_keep(event, field->body.next, pb_left(&field->body));
}

/* The count, or -1 for a list that is malformed or longer than `room`. */
static int take_list(struct pb_input list, int64_t *integers, size_t room)
{
    size_t count = 0;

    while (pb_left(&list) && count < room)
        integers[count++] = (int64_t)pb_unzigzag(pb_take_bare(&list));
    return list.bad || pb_left(&list) ? -1 : (int)count;
}

static bool take_tensor(struct pb_input input, struct event *event)
{
    struct tensor tensor = {.dtype = "?", .device = "cpu", .rank = UNKNOWN_RANK};
    int stride_count = 0;

    for (struct pb_field field; pb_take_field(&input, &field);) {
        switch (field.id) {
        case TENSOR_IS_OUTPUT:
            tensor.role = field.number ? TENSOR_OUT : TENSOR_IN;
            break;
        case TENSOR_DTYPE:
            tensor.dtype = keep(event, &field);
            break;
        case TENSOR_DEVICE:
            tensor.device = keep(event, &field);
            break;
        case TENSOR_SHAPE:
            tensor.rank = take_list(field.body, tensor.shape, TT_MAX_RANK);
            break;
        case TENSOR_STRIDES:
            stride_count = take_list(field.body, tensor.strides, TT_MAX_RANK);
            break;
        case TENSOR_CONTENTS_STATE:
            tensor.contents.state = field.number <= CONTENTS_LOST ? field.number : CONTENTS_NONE;
            break;
        case TENSOR_EDGE:
            tensor.contents.edge = MIN(field.number, UINT32_MAX);
            break;
        case TENSOR_CONTENTS:
            tensor.contents.bytes = keep(event, &field);
            tensor.contents.size = pb_left(&field.body);
        }
    }
    tensor.strided = tensor.rank > 0 && stride_count == tensor.rank;
    *event_add_tensor(event, tensor.role, tensor.dtype) = tensor;
    return !input.bad;
}

static bool take_integers(const struct pb_field *field, struct event *event,
                          struct attribute *attribute)
{
    const size_t room = MIN(pb_left(&field->body), MAX_LIST);
    int64_t *integers = event_allocate(event, room * sizeof *integers);
    const int count = take_list(field->body, integers, room);

    attribute->integers = integers;
    attribute->count = MAX(count, 0);
    return count >= 0;
}

/* An attribute whose type this version does not know is left out. */
static bool take_attribute(struct pb_input input, struct event *event)
{
    struct attribute attribute = {.key = ""};
    bool known = false;

    for (struct pb_field field; pb_take_field(&input, &field);) {
        known |= field.id >= VALUE_TEXT && field.id <= VALUE_INTS;
        switch (field.id) {
        case VALUE_KEY:
            attribute.key = keep(event, &field);
            break;
        case VALUE_LENGTHY:
            attribute.lengthy = field.number;
            break;
        case VALUE_TEXT:
            attribute.type = ATTRIBUTE_TEXT;
            attribute.text = keep(event, &field);
            break;
        case VALUE_INT:
            attribute.type = ATTRIBUTE_INT;
            attribute.integer = (int64_t)pb_unzigzag(field.number);
            break;
        case VALUE_FLOAT:
            attribute.type = ATTRIBUTE_FLOAT;
            memcpy(&attribute.real, &field.number, sizeof attribute.real);
            break;
        case VALUE_INTS:
            attribute.type = ATTRIBUTE_INTS;
            input.bad |= !take_integers(&field, event, &attribute);
        }
    }
    if (known)
        *event_add_int(event, attribute.key, 0) = attribute;
    return !input.bad;
}

static void take_plain_field(const struct pb_field *field, struct event *event)
{
    switch (field->id) {
    case EVENT_KIND:
        event->kind = MIN(field->number, UINT8_MAX);
        break;
    case EVENT_COMPONENTS:
        event->components = field->number;
        break;
    case EVENT_RUNTIME:
        event->runtime = keep(event, field);
        break;
    case EVENT_NAME:
        event->name = keep(event, field);
        break;
    case EVENT_ENGINE:
        event->engine = keep(event, field);
        break;
    case EVENT_TIMED:
        event->timed = field->number;
        break;
    case EVENT_STATUS:
        event->status = field->number <= STATUS_UNFINISHED ? field->number : STATUS_FAILED;
        break;
    case EVENT_CACHE_STATE:
        event->cache_state = MIN(field->number, UINT8_MAX);
        break;
    case EVENT_DEBUG_LEVEL:
        event->debug_level = MIN(field->number, UINT8_MAX);
        break;
    case EVENT_CUT:
        event->cut = field->number;
    }
}

bool description_take(struct pb_input input, struct event *event)
{
    for (struct pb_field field; pb_take_field(&input, &field);) {
        if (field.id == EVENT_TENSOR)
            input.bad = !take_tensor(field.body, event);
        else if (field.id == EVENT_ATTRIBUTE)
            input.bad = !take_attribute(field.body, event);
        else
            take_plain_field(&field, event);
        input.bad |= event->tensor_count + event->attribute_count > MAX_PARTS;
    }
    return !input.bad;
}
