/* The layouts of Abseil's containers. */
#pragma once

#include "common/shared.h"

/* An absl::InlinedVector begins with a word whose lowest bit is set if its items are on the heap,
 * and whose other bits count them. Then come the items, or a pointer to them. */
struct inlined_vector {
    uint64_t tag, heap;
};
