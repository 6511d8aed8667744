/* What a profile suggests trying. Each piece rests on a share of time well above that of a healthy
 * job, and comes with the figures behind it. */
#pragma once

#include "analysis/profile.h"

#define MAX_EVIDENCE 8

struct evidence {
    const char *key; /* NULL after the last */
    double number;
    const char *text; /* in place of the number; it lasts as long as the profile */
};

struct advice {
    const char *kind;
    char *text;
    struct evidence evidence[MAX_EVIDENCE + 1];
};

/* An array of struct advice, for a finished profile. */
GArray *advice_for(const struct profile *profile);
