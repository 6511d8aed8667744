/* The address ranges in which scans last saw a NaN, or an infinity. They tell what an input held
 * when an output overwrote it before it could be scanned. Only the latest ranges are kept. */
#pragma once

#include "common/scan.h"

/* `sought` has a bit for each enum sought that counts as bad. */
struct bad_ranges *bad_ranges_new(unsigned sought);
void bad_ranges_free(struct bad_ranges *ranges);

void bad_ranges_update(struct bad_ranges *ranges, uint32_t pid, const struct scan *scan);
void bad_ranges_wipe(struct bad_ranges *ranges, uint32_t pid, const struct scan *scan);
bool bad_ranges_touch(const struct bad_ranges *ranges, uint32_t pid, const struct scan *scan);

/* Pid 0 is every process. */
void bad_ranges_forget(struct bad_ranges *ranges, uint32_t pid);
