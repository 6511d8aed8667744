/* Types that the Halide adapter's BPF program shares with user/runtimes/halide, and the part of
 * HalideRuntime.h that they read. */
#pragma once

#include "common/shared.h"

enum halide_function {
    HALIDE_TRACE, /* entered at halide_trace, and left at halide_trace_helper, which has the id */
    HALIDE_PARALLEL_LOOP,
    HALIDE_MALLOC,
    HALIDE_FREE,
    HALIDE_ERROR,
    HALIDE_FAILURE,   /* a pipeline's tail call to a function that reports an error */
    HALIDE_PIPELINES, /* and up */
};

enum halide_type_code { HALIDE_INT, HALIDE_UINT, HALIDE_FLOAT, HALIDE_HANDLE, HALIDE_BFLOAT };

struct halide_type {
    uint8_t code, bits;
    uint16_t lanes;
};

struct halide_trace_event {
    uint64_t func, value, coordinates, tag;
    struct halide_type type;
    int32_t code, parent, value_index, coordinate_count;
};

struct halide_buffer {
    uint64_t device, device_interface, host, flags;
    struct halide_type type;
    int32_t rank;
    uint64_t dimensions;
};

struct halide_dimension {
    int32_t min, extent, stride;
    uint32_t flags;
};

#define HALIDE_MAX_NAME (TT_MAX_NAME + 1)
#define HALIDE_MAX_TEXT 4096
#define HALIDE_MAX_COORDINATES 2048
#define HALIDE_MAX_VALUE 4096
#define HALIDE_MAX_BUFFERS 32

/* The payload of a trace event. After it come the coordinates, value, name and tag. */
struct halide_step {
    struct halide_trace_event event;
    int32_t id;
    uint32_t coordinates_size, value_size, name_size, tag_size;
    uint32_t cut;
};

/* Where a pipeline's buffers are among its integer arguments. */
struct tt_halide_buffers {
    uint32_t count;
    uint32_t outputs; /* a bit for each */
    uint16_t places[HALIDE_MAX_BUFFERS];
};

#define HALIDE_PIPELINE_KEY(source, function) ((uint32_t)(source) << 16 | (function))

/* A pipeline's open record has one of these for each buffer. */
struct halide_argument {
    struct halide_buffer buffer;
    uint64_t readable;
    struct halide_dimension dimensions[TT_MAX_RANK];
};

struct halide_loop {
    int64_t body; /* its address, less that of the probe */
    int32_t min, extent;
};
