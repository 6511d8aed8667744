/* Reads the names of a live trace's threads and processes from /proc, for a sink that keeps them.
 * A thread that has ended by the time its first event is read gets none. */
#pragma once

#include "event/sink.h"

struct thread_names *thread_names_new(void);
void thread_names_free(struct thread_names *names);

/* Calls the sink's named() for the event's thread and process, if a name is new. It reads each
 * thread's name at most once a second. */
void thread_names_update(struct thread_names *names, const struct event *event, struct sink *sink);
