/* Types that the NCCL adapter's BPF program shares with user/runtimes/nccl. */
#pragma once

#include "common/shared.h"

#define NCCL_REGISTER_ARGUMENTS 6
#define NCCL_MAX_ARGUMENTS 11

/* A cookie's function holds the row of the loader's table, and which argument is the communicator.
 * Arguments count from 1, and 0 is none. */
#define NCCL_FUNCTION(row, communicator) ((communicator) << 8 | (row))
#define NCCL_COMMUNICATOR(function) ((function) >> 8)
#define NCCL_ROW(function) ((function)&0xff)

/* Offsets in a communicator; 0 where unknown. */
struct tt_nccl_layout {
    uint32_t hash, rank, size;
};

/* The payload of an open record. What could not be read is 0. */
struct nccl_call {
    uint64_t arguments[NCCL_MAX_ARGUMENTS];
    uint64_t hash;
    int32_t rank, size;
};
