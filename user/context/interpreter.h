/* Finds CPython in a file, and tells BPF of each process that runs it. Its one probe is on the
 * freeing of code objects, and gives no events. */
#pragma once

#include "common/python.h"
#include "decode/source.h"

extern const struct probe_set interpreter_probes;

struct interpreter {
    const struct python_layout *layout;
    uint64_t deallocator;           /* of code objects */
    uint64_t runtime, runtime_size; /* of _PyRuntime, which holds the GIL */
};

/* False for any other file. A Python that cannot be read also gets a notice. */
bool interpreter_examine(const struct elf_file *file, struct interpreter *interpreter);
