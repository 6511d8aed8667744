/* What `list` prints of the sources that it found in one target. */
#pragma once

#include "decode/source.h"

/* A block for each source. */
void listing_append_blocks(GString *out, const GPtrArray *sources);

/* For a terminal: a block for each runtime, with a line for each of its files. Sorts the array. */
void listing_append_folded(GString *out, GPtrArray *sources);
