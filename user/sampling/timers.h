/* Makes the kernel take samples. Each thread has a timer for its time on a core. Threads that are
 * on none are found by a thread of the tracer, at ticks of its own. Both send to the ring. */
#pragma once

#include "kernel/programs.h"
#include "tracer/samples.h"

#include <sys/types.h>

extern const struct program running_program, waiting_program;

/* NULL on failure. */
struct timers *timers_new(struct programs *programs, uint64_t period_ns, GError **error);

/* When it returns, no more samples are taken. */
void timers_free(struct timers *timers);

/* Covers the threads that it starts later too. No error is set for a process that has ended. */
bool timers_add(struct timers *timers, pid_t pid, GError **error);
void timers_remove(struct timers *timers, pid_t pid);

/* Tells BPF how to read the process's Python frames. */
void timers_set_python(struct timers *timers, pid_t pid, const struct python_layout *layout);

/* How many of the process's samples the ring has had no room for. */
uint64_t timers_lost(const struct timers *timers, pid_t pid);
