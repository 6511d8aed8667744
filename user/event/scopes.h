/* The steps that have begun something not yet ended. Other steps name them as parents, from any
 * thread of the process. */
#pragma once

#include "event/event.h"

struct scopes *scopes_new(void);
void scopes_free(struct scopes *scopes);

/* Chains the event to its known ancestors. Returns the outermost, which may be the event itself,
 * and sets `stack` to the stack of spans in which that began. */
struct event *scopes_enclose(struct scopes *scopes, struct event *event, int32_t parent,
                             uint64_t *stack);

/* Opens or closes the scope that this step begins or ends, if any. */
void scopes_follow(struct scopes *scopes, const struct event *event, const struct tt_step *step,
                   uint64_t stack);

/* Pid 0 is every process. */
void scopes_end_process(struct scopes *scopes, uint32_t pid, uint64_t time_ns);
