/* A finished profile as one JSON object. */
#pragma once

#include "analysis/profile.h"

/* If the profile has stacks, this adds them and each step's time, for the HTML page. */
void profile_append_json(GString *out, const struct profile *profile);
