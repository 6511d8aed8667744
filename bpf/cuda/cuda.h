/* Types that the CUDA adapter's BPF program shares with user/runtimes/cuda. */
#pragma once

#include "common/shared.h"

/* What a function does, and so where its arguments are. */
enum cuda_form {
    CUDA_ALLOC,        /* (&address, bytes) */
    CUDA_ALLOC_PITCH,  /* (&address, &pitch, width, height) */
    CUDA_FREE,         /* (address) */
    CUDA_COPY,         /* (to, from, bytes) */
    CUDA_COPY_PEER,    /* (to, context, from, context, bytes) */
    CUDA_LAUNCH,       /* (function, grid x y z, block x y z, shared, stream) */
    CUDA_LAUNCH_EX,    /* (config, function) */
    CUDA_LAUNCH_GRAPH, /* (graph, stream) */
    CUDA_COMPILE,      /* (program, option count, options) */
    CUDA_LOAD,
    CUDA_LOAD_FILE, /* (&module, path) */
    CUDA_NAME,      /* (&handle, owner, name): no event, but later ones use the handle */
    CUDA_PROGRAM,   /* (&handle, source, name): likewise */
    CUDA_ALIAS,     /* (&handle, handle): likewise */
};

/* A cookie's function holds the form, and the row of the loader's table. */
#define CUDA_FUNCTION(form, row) ((form) << 8 | (row))
#define CUDA_FORM(function) ((function) >> 8)
#define CUDA_ROW(function) ((function)&0xff)

#define CUDA_MAX_TEXT 4096
#define CUDA_MAX_OPTION 256
#define CUDA_MAX_SOURCE (1 << 20)

/* The third argument in a point record, whose first is a handle. Pieces of a program's source
 * follow its name. Each has its offset as the second argument, and all but the last are `cut`. */
enum { CUDA_NAME_ALONE, CUDA_SOURCE_FOLLOWS, CUDA_SOURCE_PIECE };

/* The start of CUlaunchConfig. */
struct cuda_launch {
    uint32_t grid[3], block[3], shared;
    uint64_t stream;
};

/* The payload of an open record, and of the point record that names a handle. Any text follows: a
 * path, a name, or options that each end in a NUL. */
struct cuda_call {
    uint64_t arguments[5];
    struct cuda_launch launch;
    uint64_t cut;
};

/* The payload of a close record: what the first two arguments of an allocation point to. */
struct cuda_outputs {
    uint64_t address, pitch;
    uint64_t cpu_ns, process_cpu_ns; /* 0 unless the filter asks for them */
};

static inline uint32_t cuda_kind(uint32_t form)
{
    return form < CUDA_LAUNCH    ? TT_KIND_MEMORY
           : form < CUDA_COMPILE ? TT_KIND_EXEC
                                 : TT_KIND_COMPILE;
}

static inline uint64_t cuda_components(uint32_t form)
{
    return form < CUDA_LAUNCH    ? TT_MEMORY
           : form < CUDA_COMPILE ? TT_KERNEL
           : form < CUDA_NAME    ? TT_COMPILE
                                 : 0;
}
