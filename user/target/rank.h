/* The ranks of a distributed job, as its launcher has put them in their environments. */
#pragma once

#include "event/job_state.h"

#include <sys/types.h>

/* NO_RANK unless the process was started as one of several. A rank's children inherit it. */
int process_rank(pid_t pid);

/* Adds to an array of pid_t the ranks that its processes have launched, and says so. */
void ranks_add_launched(GArray *pids, bool keep_launchers);

/* An array of int: the ranks that this rank's launcher is known to have started, and has no more.
 */
GArray *ranks_exited_beside(pid_t pid);
