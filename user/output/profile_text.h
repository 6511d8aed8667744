/* A finished profile on one screen. */
#pragma once

#include "analysis/profile.h"

void profile_append_text(GString *out, const struct profile *profile);

/* "pid 4211 (python3) and 2 more". It is not escaped, and the caller frees it. */
char *profile_title(const struct profile *profile);
