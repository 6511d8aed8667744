/* The command that the tracer starts. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct child {
    pid_t pid;
    const char *program;
    int socket_fd; /* the socket on which it waits to be run */
    _Atomic bool ended;
    int status; /* as a shell would give it */
};

/* Forks a process that waits for child_run() or child_cancel(). */
bool child_fork(struct child *child, char **command, GError **error);
void child_cancel(struct child *child);

/* Runs the command as the user who ran sudo, and with none of the tracer's capabilities. */
bool child_run(struct child *child, GError **error);

/* Records the command's end, for a caller that has reaped it. */
void child_note_end(struct child *child, int wait_status);

/* Takes the status if the command has ended, without blocking. */
void child_check(struct child *child);
