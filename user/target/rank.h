/* The ranks of a distributed job, as its launcher has put them in their environments. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define NO_RANK (-1)

/* NO_RANK unless the process was started as one of several. A rank's children inherit it. */
int process_rank(pid_t pid);

/* Adds to an array of pid_t the ranks that its processes have launched, and says so. */
void ranks_add_launched(GArray *pids, bool keep_launchers);
