/* Reads what `where -f json` wrote. */
#pragma once

#include "base/error.h"
#include "event/job_state.h"

/* Adds the file's threads and ranks to the job. */
bool job_state_read(struct job_state *job, const char *path, GError **error);
