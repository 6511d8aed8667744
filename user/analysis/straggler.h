/* The advice on a rank that the others wait for. */
#pragma once

#include "analysis/advice.h"

/* Appends a struct advice to `all` if there is such a rank. */
void advise_on_straggler(GArray *all, const struct ranks *ranks);
