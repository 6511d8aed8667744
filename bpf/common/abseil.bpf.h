/* Reads Abseil's containers. */
#pragma once

#include "common/abseil.h"
#include "common/common.bpf.h"

/* The address of the first item of the struct inlined_vector at this address. */
static __always_inline uint64_t inlined_items(uint64_t address)
{
    struct inlined_vector vector;

    read_target(&vector, sizeof vector, address);
    return vector.tag & 1 ? vector.heap : address + offsetof(struct inlined_vector, heap);
}

static __always_inline uint64_t inlined_count(uint64_t address)
{
    return read_u64(address) >> 1;
}
