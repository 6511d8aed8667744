#include "stages/step_draft.h"

#define WORKING_COMPONENTS \
    (TT_EMBEDDING | TT_MATMUL | TT_CONVOLUTION | TT_INNER_PRODUCT | TT_RNN | TT_ATTENTION)
#define BEST_MERIT 4

/* An optimizer's tensors have the shapes of parameters, which say nothing of the step. */
static unsigned merit_of(const struct event *operation)
{
    const char *phase = context_text(operation->context, CONTEXT_PHASE);

    if (strcmp(phase, PHASE_OPTIMIZER) == 0 || strcmp(phase, PHASE_BACKWARD) == 0)
        return 0;
    return 1 + (*context_text(operation->context, CONTEXT_MODULE) != 0) +
           (operation->components & WORKING_COMPONENTS ? 2 : 0);
}

void step_draft_offer_inputs(struct step_draft *draft, const struct event *operation)
{
    const unsigned merit = draft->inputs.merit < BEST_MERIT ? merit_of(operation) : 0;

    if (merit <= draft->inputs.merit)
        return;
    struct step_inputs inputs = {.merit = merit};
    for (unsigned i = 0; i < operation->tensor_count && inputs.count < STEP_INPUTS; i++) {
        const struct tensor *tensor = &operation->tensors[i];
        if (tensor->role != TENSOR_IN || tensor->rank < 1)
            continue;
        struct step_input *input = &inputs.tensors[inputs.count++];
        g_strlcpy(input->dtype, tensor->dtype, sizeof input->dtype);
        g_strlcpy(input->device, tensor->device, sizeof input->device);
        input->rank = tensor->rank;
        memcpy(input->shape, tensor->shape, tensor->rank * sizeof *input->shape);
    }
    if (inputs.count)
        draft->inputs = inputs;
}

/* One rise could be chance, as when a batch of 3 follows one of 2, so it takes two in a row. */
static void add_inputs(const struct step_inputs *inputs, struct input_history *history,
                       struct event *step)
{
    uint64_t grew = 0;

    for (unsigned i = 0; i < inputs->count; i++) {
        const struct step_input *input = &inputs->tensors[i], *last = &history->last.tensors[i];
        struct tensor *tensor = event_add_tensor(step, TENSOR_IN, input->dtype);
        tensor->device = input->device;
        tensor->rank = input->rank;
        for (int j = 0; j < input->rank; j++) {
            const uint64_t bit = UINT64_C(1) << (i * TT_MAX_RANK + j);
            if (last->rank == input->rank && input->shape[j] == (int64_t)(last->shape[j] + 1ULL))
                grew |= bit;
            tensor->shape[j] = grew & history->grew & bit ? GROWING_DIMENSION : input->shape[j];
        }
    }
    *history = (struct input_history){*inputs, grew};
}

void step_draft_describe(const struct step_draft *draft, enum step_mark mark,
                         struct input_history *history, struct event *step)
{
    const uint64_t whole_ns = draft->end_ns - MIN(draft->start_ns, draft->end_ns);

    step->kind = KIND_STEP;
    step->components = TT_GRAPH;
    step->timed = true;
    step->time_ns = draft->start_ns;
    step->probe_ns = MIN(draft->probe_ns, whole_ns);
    step->duration_ns = whole_ns - step->probe_ns;
    add_inputs(&draft->inputs, history, step);
    event_add_text(step, MARKED_BY_KEY, step_mark_names[mark]);
    event_add_text(step, EXTENT_KEY, mark_extent(mark));
    if (draft->stands_for)
        event_add_int(step, STANDS_FOR_KEY, (int64_t)draft->stands_for);
}
