/* Reads a process's groups from its memory, since no probe fires in a job that already hangs. */
#pragma once

#include "decode/runtime.h"

extern const struct group_reader c10d_group_reader;
