/* Learns where a build of TensorFlow keeps what the adapter reads, from its exported accessors. */
#pragma once

#include "target/elf_file.h"
#include "tensorflow/tensorflow.h"

/* Of kernels, their contexts and tensors, which are in libtensorflow_framework. */
bool tf_learn_kernels(const struct elf_file *file, struct tf_layout *layout, GError **error);

/* Of functions and their arguments, which are in libtensorflow_cc. */
bool tf_learn_functions(const struct elf_file *file, struct tf_layout *layout, GError **error);

/* The first exported function whose mangled name begins so, or NULL. The rest of a name varies with
 * Abseil's version. The caller frees it. */
struct symbol *tf_function_named(const struct elf_file *file, const char *prefix);
