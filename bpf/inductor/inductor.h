/* Types that the BPF program for torch.compile shares with user/runtimes/inductor. */
#pragma once

#include "common/python.h"
#include "torch/torch.h"

#define INDUCTOR_MAX_OBJECTS 256 /* that are looked at, among a call's arguments */

/* Values of a cookie's `function`. */
enum inductor_site {
    INDUCTOR_KERNEL,
    INDUCTOR_REGION,
    INDUCTOR_NEW_FRAME, /* this and the following are parts of a compile */
    INDUCTOR_NEW_COUNTER,
    INDUCTOR_COUNTER_STOP,
    INDUCTOR_GUARDS,
    INDUCTOR_NEW_CACHE_ENTRY,
};

/* What is learnt from the other files of a process. Either is all zeros if it is unknown. */
struct tt_inductor_process {
    struct python_layout python;
    struct torch_layout tensors;
};

enum { PARAMETER_READ = 1, PARAMETER_WRITTEN = 2 };

struct tt_inductor_kernel {
    uint8_t uses[INDUCTOR_MAX_OBJECTS]; /* of each parameter */
    bool takes_tuple;                   /* of its arguments, in place of an array and a count */
};

/* The start of a Python str. */
struct inductor_text {
    uint16_t size, width; /* as in struct python_text */
    char characters[508];
};

/* The record that opens a region or a compile has a torch_call, this, and then tensors. A kernel's
 * records lack this. */
struct inductor_function {
    struct inductor_text name, file;
    int32_t first_line;
    uint32_t is_backward; /* the compile of a backward graph, which has no Python function */
    char label[64];       /* of a region; it may lack a NUL */
};

/* The payload of a compile's RECORD_NOTE. */
struct inductor_recompile {
    uint32_t refusals;           /* how many of the function's compiled versions did not fit */
    struct inductor_text reason; /* why the first did not */
};
