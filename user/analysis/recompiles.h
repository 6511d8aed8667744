/* Which functions were compiled again, and how their inputs had changed. */
#pragma once

#include "event/event.h"

struct recompiles *recompiles_new(void);
void recompiles_free(struct recompiles *recompiles);

/* Takes any event, and looks at the compiles and the calls of compiled functions. */
void recompiles_add(struct recompiles *recompiles, const struct event *event);

/* Adds advice on the function whose recompiles took longest, if there were any, to an array of
 * struct advice. */
void recompiles_advise(const struct recompiles *recompiles, GArray *advice);
