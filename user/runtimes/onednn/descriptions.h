/* The info strings that were built from snapshots. Building one takes a thousand times as long as
 * checking that the bytes it came from have not changed. */
#pragma once

#include "runtimes/onednn/snapshot.h"

GHashTable *descriptions_new(void);

/* NULL if it cannot be described. The text lasts until the next call. */
const char *descriptions_get(GHashTable *descriptions, struct snapshot *snapshot);
