/* What the PyTorch adapter knows of one file. libtorch_cpu has the operations of every device, and
 * libc10 the allocator. */
#pragma once

#include "runtimes/runtime.h"
#include "runtimes/torch/operations.h"

struct library {
    struct operations *operations; /* these four may each be NULL */
    struct symbol *boxed_call, *alloc, *free;
    struct tt_torch_file file;
};

void torch_decode(struct source *source, const struct envelope *envelope, const void *payload,
                  struct event *event);
