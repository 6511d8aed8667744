/* The probes in a target that serve the tracer itself, and give no events. */
#pragma once

#include "decode/source.h"

extern const struct probe_set linker_probes, catch_probes;
