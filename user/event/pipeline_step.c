#include "event/pipeline_step.h"

#include <string.h>

static const char *const names[] = {
    [TT_STEP_BEGIN_REALIZATION] = "begin_realization",
    [TT_STEP_END_REALIZATION] = "end_realization",
    [TT_STEP_PRODUCE] = "produce",
    [TT_STEP_END_PRODUCE] = "end_produce",
    [TT_STEP_CONSUME] = "consume",
    [TT_STEP_END_CONSUME] = "end_consume",
    [TT_STEP_BEGIN_PIPELINE] = "begin_pipeline",
    [TT_STEP_END_PIPELINE] = "end_pipeline",
    [TT_STEP_TAG] = "tag",
};

static void add_value(struct event *event, const struct tt_step *step)
{
    const uint32_t size = step->lanes * tt_dtype_size(step->dtype);
    struct tensor *tensor = event_add_tensor(
        event, step->code == TT_STEP_LOAD ? TENSOR_IN : TENSOR_OUT, dtype_name(step->dtype));

    tensor->rank = step->lanes > 1;
    tensor->shape[0] = step->lanes;
    if (!size)
        tensor->contents.state = CONTENTS_UNKNOWN_TYPE;
    else if (step->value)
        tensor->contents = (struct contents){CONTENTS_COPIED, step->lanes, size,
                                             event_keep(event, step->value, size)};
}

void step_describe(struct event *event, const struct tt_step *step)
{
    event->kind = TT_STEP_KIND(step->code);
    event->components = TT_PIPELINE;
    event->timed = false;
    if (event->kind == TT_KIND_REALIZATION)
        event_add_text(event, STEP_KEY,
                       (uint32_t)step->code < G_N_ELEMENTS(names) ? names[step->code] : "?");
    else if (step->lanes > 0)
        add_value(event, step);
    if (step->coordinate_count > 0) {
        int64_t *coordinates = event_add_ints(event, COORDINATES_KEY, step->coordinate_count);
        for (int i = 0; i < step->coordinate_count; i++)
            coordinates[i] = step->coordinates[i];
    }
    if (event->kind == TT_KIND_REALIZATION && step->lanes > 1)
        event_add_int(event, LANES_KEY, step->lanes);
    if (step->value_index)
        event_add_int(event, VALUE_INDEX_KEY, step->value_index);
    if (step->tag && *step->tag)
        event_add_text(event, TAG_KEY, event_keep(event, step->tag, strlen(step->tag)));
    event_add_int(event, STEP_ID_KEY, step->id)->lengthy = true;
    event_add_int(event, STEP_PARENT_KEY, step->parent)->lengthy = true;
}

int step_code(const struct event *event)
{
    if (event->kind == TT_KIND_LOAD || event->kind == TT_KIND_STORE)
        return event->kind == TT_KIND_LOAD ? TT_STEP_LOAD : TT_STEP_STORE;

    const char *name = event->kind == TT_KIND_REALIZATION ? event_text(event, STEP_KEY) : NULL;
    for (int code = TT_STEP_BEGIN_REALIZATION; name && code <= TT_STEP_TAG; code++)
        if (strcmp(names[code], name) == 0)
            return code;
    return -1;
}
