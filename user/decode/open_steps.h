/* The steps that have begun something not yet ended. Other steps name them as parents, from any
 * thread of the process. */
#pragma once

#include "event/event.h"

struct open_steps *open_steps_new(void);
void open_steps_free(struct open_steps *scopes);

/* Chains the event to its known ancestors. Returns the outermost, which may be the event itself,
 * and sets `stack` to the stack of spans in which that began. */
struct event *open_steps_enclose(struct open_steps *scopes, struct event *event, int32_t parent,
                                 uint64_t *stack);

/* Opens or closes the scope that this step begins or ends, if any. */
void open_steps_follow(struct open_steps *scopes, const struct event *event,
                       const struct tt_step *step, uint64_t stack);

/* Pid 0 is every process. */
void open_steps_end_process(struct open_steps *scopes, uint32_t pid, uint64_t time_ns);
