#include "runtimes/halide/trace.h"

#include "event/pipeline_step.h"
#include "runtimes/halide/types.h"

static bool take_value(const struct event *event, struct traced *traced)
{
    const struct tensor *tensor = event->tensors;

    if (event->tensor_count != 1 || tensor->contents.state != CONTENTS_COPIED ||
        !halide_type_named(tensor->dtype, &traced->type))
        return false;
    traced->type.lanes = tensor->rank == 1 ? tensor->shape[0] : 1;
    traced->value = tensor->contents.bytes;
    traced->value_size = tensor->contents.size;
    return traced->value_size == (size_t)traced->type.lanes * ((traced->type.bits + 7) / 8);
}

bool traced_from_event(const struct event *event, struct traced *traced)
{
    const struct attribute *coordinates = event_attribute(event, COORDINATES_KEY);
    const char *tag = event_text(event, TAG_KEY);

    /* A step without a value has Halide's undefined type: a handle of no bits. */
    *traced = (struct traced){.code = step_code(event),
                              .type = {HALIDE_HANDLE, 0, event_int(event, LANES_KEY, 0)},
                              .value_index = event_int(event, VALUE_INDEX_KEY, 0),
                              .value = "",
                              .tag = tag ? tag : ""};
    if (coordinates && coordinates->type == ATTRIBUTE_INTS) {
        traced->coordinates = coordinates->integers;
        traced->coordinate_count = coordinates->count;
    }
    return traced->code > TT_STEP_STORE || (traced->code >= 0 && take_value(event, traced));
}
