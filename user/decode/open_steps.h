/* The pipeline steps that have begun something, such as a realization, that has not yet ended.
 * Other steps name them as parents, from any thread of the process. */
#pragma once

#include "event/event.h"

struct open_steps *open_steps_new(void);
void open_steps_free(struct open_steps *steps);

/* Chains the event to its known ancestors. Returns the outermost, which may be the event itself,
 * and sets `stack` to the stack of spans in which that ancestor began. */
struct event *open_steps_enclose(struct open_steps *steps, struct event *event, int32_t parent,
                                 uint64_t *stack);

/* Remembers a step that begins something, or forgets the one that this step ends. */
void open_steps_follow(struct open_steps *steps, const struct event *event,
                       const struct tt_step *step, uint64_t stack);

/* Pid 0 is every process. */
void open_steps_end_process(struct open_steps *steps, uint32_t pid, uint64_t time_ns);
