/* The result of scanning one tensor for NaNs or infinities. Like contents, it is sent ahead of the
 * record that describes the tensor, and matched to it by a slot. */
#pragma once

#include "common/shared.h"

enum scan_state {
    SCAN_NONE, /* the runtime did not offer the memory */
    SCAN_DONE,
    SCAN_ON_DEVICE,
    SCAN_UNKNOWN_TYPE,
    SCAN_UNREADABLE,
    SCAN_TOO_LARGE,
    SCAN_LOST,
    SCAN_STATES
};

/* Added to the slot of a tensor that was scanned but could not be copied. */
#define SLOT_SCAN_ONLY (1U << 30)

/* A filter's `find` may have both bits. */
#define FIND_BOTH (FIND_NAN | FIND_INF)

struct matches {
    uint64_t count;
    uint64_t first; /* the row-major index of the one that comes first in memory */
};

/* The payload of a RECORD_SCAN. */
struct scan {
    struct matches nans, infinities; /* none unless they are sought */
    uint64_t start, end;             /* addresses that hold the whole tensor between them */
    uint32_t slot;
    uint8_t state;
    bool dense; /* no other memory lies between `start` and `end` */
};

static inline const struct matches *scan_matches(const struct scan *scan, enum sought sought)
{
    return sought == FIND_NAN ? &scan->nans : &scan->infinities;
}

static inline bool scan_knows(uint32_t dtype)
{
    return dtype == TT_F64 || dtype == TT_F32 || dtype == TT_F16 || dtype == TT_BF16;
}
