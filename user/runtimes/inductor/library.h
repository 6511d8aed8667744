/* What the adapter for torch.compile knows of one file: a generated kernel, libtorch_python, which
 * has Dynamo, or libc10, which has the wait counters. */
#pragma once

#include "decode/runtime.h"
#include "inductor/inductor.h"

struct inductor_library {
    struct symbols *symbols;
    char *kernel_name; /* NULL for the other files */
    struct tt_inductor_kernel kernel;
    bool lacks_regions; /* it has Dynamo, but not the function that runs them */
};

/* For a process that has turned out to compile: says so if its regions are not traced. */
void inductor_mention_regions(const struct source *source);

void inductor_decode(struct source *source, const struct envelope *envelope, const void *payload,
                     struct event *event);
