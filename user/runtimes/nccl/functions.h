/* The functions of nccl.h that are traced, and where each takes its arguments. */
#pragma once

#include <stdint.h>

/* What a rank hands over, given a call's count. */
enum nccl_buffer {
    NCCL_SENDS,      /* that many elements */
    NCCL_RECEIVES,   /* nothing, but it gets that many */
    NCCL_SENDS_EACH, /* that many for each rank */
    NCCL_SCATTERS,   /* the root sends that many to each rank, and the others receive */
};

struct nccl_function {
    const char *name;
    /* Arguments count from 1, and 0 is none. The type follows the count, and the stream follows the
     * communicator. */
    uint8_t communicator, count, op, root, peer;
    enum nccl_buffer buffer;
    const char *symbol; /* if it differs from the name */
};

/* Ends with a NULL name. */
extern const struct nccl_function nccl_functions[];
