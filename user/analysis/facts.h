/* What analyses read from an event's attributes. */
#pragma once

#include "event/window.h"

/* The attribute that tells machines apart when their captures are merged. */
#define HOST_KEY "hostname"

/* An integer attribute; 0 if it is missing or negative. */
static inline uint64_t event_amount(const struct event *event, const char *key)
{
    const int64_t amount = event_int(event, key, 0);

    return amount > 0 ? amount : 0;
}

/* How many events this one counts as. */
static inline uint64_t event_stands_for(const struct event *event)
{
    const uint64_t weight = event_amount(event, STANDS_FOR_KEY);

    return CLAMP(weight, 1, MAX_WEIGHT);
}

static inline const char *event_host(const struct event *event)
{
    const char *host = event_text(event, HOST_KEY);

    return host ? host : "";
}
