#include "runtimes/halide/trace.h"

#include "event/pipeline_step.h"
#include "runtimes/halide/types.h"

static bool take_value(const struct event *event, struct step_fields *fields)
{
    const struct tensor *tensor = event->tensors;

    if (event->tensor_count != 1 || tensor->contents.state != CONTENTS_COPIED ||
        !halide_type_named(tensor->dtype, &fields->type))
        return false;
    fields->type.lanes = tensor->rank == 1 ? tensor->shape[0] : 1;
    fields->value = tensor->contents.bytes;
    fields->value_size = tensor->contents.size;
    return fields->value_size == (size_t)fields->type.lanes * ((fields->type.bits + 7) / 8);
}

bool step_fields_from_event(const struct event *event, struct step_fields *fields)
{
    const struct attribute *coordinates = event_attribute(event, COORDINATES_KEY);
    const char *tag = event_text(event, TAG_KEY);

    /* A step without a value has Halide's undefined type: a handle of no bits. */
    *fields = (struct step_fields){.code = step_code(event),
                                   .type = {HALIDE_HANDLE, 0, event_int(event, LANES_KEY, 0)},
                                   .value_index = event_int(event, VALUE_INDEX_KEY, 0),
                                   .value = "",
                                   .tag = tag ? tag : ""};
    if (coordinates && coordinates->type == ATTRIBUTE_INTS) {
        fields->coordinates = coordinates->integers;
        fields->coordinate_count = coordinates->count;
    }
    return fields->code > TT_STEP_STORE || (fields->code >= 0 && take_value(event, fields));
}
