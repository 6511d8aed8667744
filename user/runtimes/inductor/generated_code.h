/* Reads the code that Inductor writes. A wrapper, in Python, names each kernel and quotes its C++.
 * A kernel's own file has the same C++, and then bindings, but no name. */
#pragma once

#include "inductor/inductor.h"

#include <glib.h>

/* `source` has no white space at its ends. Both last only during the call. */
typedef void kernel_visitor(const char *name, const char *source, void *context);

/* Each of these may change the text that it is given. */
void wrapper_visit_kernels(char *wrapper, kernel_visitor *visit, void *context);

/* The part of a kernel's file that its wrapper quotes. */
const char *kernel_file_source(char *file);

/* Sets the uses of the parameters. Without a signature in the source, all are taken as read. */
void kernel_source_uses(const char *source, uint8_t uses[INDUCTOR_MAX_OBJECTS]);
