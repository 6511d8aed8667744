/* Finds CPython in a file, and tells BPF of each process that runs it. Its one probe is on the
 * freeing of code objects, and gives no events. */
#pragma once

#include "decode/source.h"

extern const struct probe_set interpreter_probes;
