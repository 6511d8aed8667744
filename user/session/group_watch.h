/* Reads the groups of a job's ranks, and tells the collectives that are stuck from those that are
 * merely under way. */
#pragma once

#include "event/job_state.h"

/* Adds the ranks to a job that has its threads. It returns as soon as every collective that was
 * unfinished at first has finished, and otherwise after STUCK_SECONDS. */
void groups_watch(struct job_state *job);
