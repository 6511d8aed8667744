/* A profile's rows as CSV, with the keys of JSON for a heading. */
#pragma once

#include "analysis/profile.h"

void profile_append_csv(GString *out, const struct profile *profile);
