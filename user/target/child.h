/* The command that the tracer starts, and its descendants, held under ptrace whenever they have new
 * code, so that probes are in place before it runs. Ptrace stops end with the tracer, unlike
 * SIGSTOP.
 *
 * One thread makes all calls but child_check(). When that thread ends, the processes run free. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct child_observer {
    /* The process waits until these return. */
    void (*has_new_image)(pid_t pid, bool by_other_thread, void *context);
    void (*may_be_new)(pid_t pid, void *context);
    /* The thread got SIGURG. True if the tracer sent it, in which case it is not delivered. */
    bool (*owns_signal)(pid_t tid, void *context);
    void *context;
};

struct child {
    pid_t pid;
    bool ended;
    int status; /* as a shell would give it */
};

/* Starts the command as the user who ran sudo, and with none of the tracer's capabilities. */
bool child_start(struct child *child, char **command, GError **error);

/* Deals with every pending stop. Call it on SIGCHLD. */
void child_attend(struct child *child, const struct child_observer *observer);

/* Takes the status if the command has ended, without blocking. */
void child_check(struct child *child);
