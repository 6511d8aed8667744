/* Finds the processes that are new since the last look. That costs one listing of /proc, however
 * many threads the targets have, and shows orphans too. */
#pragma once

#include "base/error.h"

struct census *census_new(void);
void census_free(struct census *census);

/* An array of pid_t. The first call gives every process. */
GArray *census_newcomers(struct census *census);
