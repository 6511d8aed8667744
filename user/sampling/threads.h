/* The threads of a sampled process. Turns each one's samples into events, and tells those that do
 * the work from those in the background. A thread that stays where it is gives one long sample. */
#pragma once

#include "event/stage.h"
#include "sampling/position.h"

/* Events go to `stages`. */
struct threads *threads_new(struct stage *stages, pid_t pid, uint64_t period_ns);

/* Passes on the samples that are still held. */
void threads_free(struct threads *threads);

/* Takes the position, which is NULL for a thread that has not moved. */
void threads_add(struct threads *threads, const struct envelope *envelope,
                 const struct tt_sample *sample, struct position *position);

/* Passes on the samples that are held, and forgets the threads that have ended. */
void threads_flush(struct threads *threads, uint64_t now_ns);
