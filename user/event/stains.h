/* The memory in which scans last saw what is sought. It stands in for an input that was overwritten
 * before it could be scanned. Only the latest stains are kept. */
#pragma once

#include "scan.h"

struct stains *stains_new(enum sought sought);
void stains_free(struct stains *stains);

void stains_update(struct stains *stains, uint32_t pid, const struct scan *scan);
bool stains_touch(const struct stains *stains, uint32_t pid, const struct scan *scan);
