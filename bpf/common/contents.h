/* How the contents of a tensor travel: in chunks, ahead of the record that describes it. They share
 * that record's thread and time, and a slot tells one tensor from another. */
#pragma once

#include "common/shared.h"

/* The payload of a RECORD_CONTENTS, followed by the bytes. */
struct chunk {
    uint32_t slot;
    uint32_t offset, total; /* in bytes */
    uint32_t edge;          /* as in struct contents */
    uint32_t unreadable;    /* if set, there are no bytes and no more chunks */
    uint32_t padding;
};

/* False for a negative dimension, or a size that no address space holds. */
static inline bool shape_is_possible(const int64_t *shape, uint32_t rank, uint64_t element_size)
{
    uint64_t room = INT64_MAX / element_size;

    for (uint32_t i = 0; i < TT_MAX_RANK && i < rank; i++)
        room /= shape[i] ? (uint64_t)shape[i] : 1;
    return room && rank <= TT_MAX_RANK;
}

/* How many elements of a possible shape remain when each dimension is cut down to `edge`. */
static inline uint64_t elements_within(const int64_t *shape, uint32_t rank, uint64_t edge)
{
    uint64_t count = 1;

    for (uint32_t i = 0; i < TT_MAX_RANK && i < rank; i++)
        count *= (uint64_t)shape[i] < edge ? (uint64_t)shape[i] : edge;
    return count;
}

/* A dimension that is cut down to `edge` keeps its first and last indices. Gives the original index
 * of the nth one kept. */
static inline uint64_t index_within(uint64_t nth, uint64_t length, uint64_t edge)
{
    return length > edge && nth >= (edge + 1) / 2 ? nth + length - edge : nth;
}
