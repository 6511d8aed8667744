/* Learns where a TensorImpl keeps its fields, by having the evaluator run libtorch's own accessors
 * on a made-up tensor. */
#pragma once

#include "arch/evaluator.h"
#include "torch/torch.h"

/* PyTorch had an optional of its own until 2.1, with the flag before the value. */
enum optional_abi { OPTIONAL_STD, OPTIONAL_C10 };

/* From the mangled name of a function that takes an optional. */
enum optional_abi optional_abi_in(const char *mangled);

/* On failure the layout has a size of 0. */
bool torch_layout_learn(const struct elf_file *file, enum optional_abi optional_abi,
                        struct torch_layout *layout, GError **error);
