/* What is known of a step that is still running, and the event that it becomes. */
#pragma once

#include "event/step.h"

#define STEP_INPUTS 3

struct step_inputs {
    unsigned merit; /* of the operation that had them; 0 if there was none */
    unsigned count;
    struct step_input {
        char dtype[24], device[24];
        int rank;
        int64_t shape[TT_MAX_RANK];
    } tensors[STEP_INPUTS];
};

/* Start from zeros. */
struct step_draft {
    uint64_t start_ns, end_ns, probe_ns;
    uint64_t stands_for;
    struct step_inputs inputs;
};

/* Keeps the inputs of the first operation that does real work in a model. Until there is one, a
 * lesser operation's stand in. */
void step_draft_offer_inputs(struct step_draft *draft, const struct event *operation);

/* The inputs of a thread's last step, to tell which dimensions grow, as a cache of keys does. Start
 * from zeros. */
struct input_history {
    struct step_inputs last;
    uint64_t grew; /* a bit for each dimension of each input */
};

/* Fills in all of the event but its place, name and runtime. It borrows from the draft. */
void step_draft_describe(const struct step_draft *draft, enum step_mark mark,
                         struct input_history *history, struct event *step);
