/* Divides a thread's operations into calls of the outermost module. No probe says where a call
 * begins, and few of its operations may be probed, so this is worked out from their contexts.
 *
 * A call has surely ended when an operation runs outside it, or in a call from another line.
 * Otherwise it ends when the model comes back to its earliest operation in program order. A call
 * whose start or end was not seen is whole only if the calls before it agree. */
#pragma once

#include "stages/step_draft.h"

/* What has been learnt of the models of all threads. */
struct models *models_new(void);
void models_free(struct models *models);

/* One thread's. Start from zeros, and set `on_whole`. */
struct module_call {
    void (*on_whole)(struct module_call *call);
    struct step_draft draft;
    struct context *first, *last; /* of its operations; NULL between calls */
    uint64_t model_key;
    uint64_t count;
    uint64_t pause_ns; /* before it */
    unsigned first_name;
    enum { START_UNSEEN, START_INFERRED, START_SURE } start;
    bool has_odd_pause;
};

/* Takes each outermost operation of the thread. It may first call on_whole(). */
void module_call_add(struct module_call *call, struct models *models,
                     const struct event *operation);

/* Ends the call if it has come as far as the one before it. */
void module_call_end_if_complete(struct module_call *call, struct models *models);

/* Forgets the call, since operations may be missed from here on. */
void module_call_clear(struct module_call *call);
