/* Numbers with their units. Spaces around either are allowed, and case does not matter. */
#pragma once

#include "base/error.h"

#include <stdint.h>

bool parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count, GError **error);

/* 250us, 1.5ms, 10s, 2m, 1h. A bare number is in units of `bare_ns`. If that is 0, every time but
 * zero needs its unit. */
bool parse_time(const char *text, uint64_t bare_ns, uint64_t *ns, GError **error);

/* 10%, 2.5, or 0, as a fraction. */
bool parse_percent(const char *text, double *fraction, GError **error);

/* 4096, 256K, 64MiB, 1G: powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes, GError **error);
