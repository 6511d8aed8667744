/* Where each known version of CPython keeps what a stack is read from. */
#pragma once

#include "common/python.h"

#define KNOWN_PYTHONS "CPython 3.9 to 3.14"

/* NULL for an unknown version. */
const struct python_layout *layout_of_python(unsigned minor, bool is_free_threaded);
