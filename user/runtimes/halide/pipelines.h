/* The ahead-of-time pipelines in a file. Halide emits NAME_argv and NAME_metadata beside each, and
 * the second describes its arguments. */
#pragma once

#include "event/event.h"
#include "target/symbols.h"

#include "halide/halide.h"

struct pipeline {
    const struct symbol *symbol;
    struct tt_halide_buffers buffers;
    bool cut; /* it has more buffers */
};

/* The body of a parallel loop. */
struct loop {
    char *func, *variable;
    int stage;
};

struct pipelines {
    GArray *all;       /* of struct pipeline */
    GHashTable *loops; /* by address */
    struct symbols *symbols;
};

struct pipelines *pipelines_find(const struct elf_file *file);
void pipelines_free(struct pipelines *pipelines);
