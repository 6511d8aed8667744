/* Takes one sample of each thread of the targets, at once, and reads their groups. It attaches no
 * probe. */
#pragma once

#include "event/job_state.h"
#include "kernel/process_table.h"

/* Fills in a new job_state. A thread that was never caught gets a notice. */
bool snapshot_take(const struct targets *targets, struct job_state *job, GError **error);
