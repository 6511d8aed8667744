/* Learns where LiteRT's private classes keep their members, by evaluating the functions of a file
 * that get or set them. */
#pragma once

#include "litert/litert.h"
#include "target/symbols.h"

/* The prefixes of the symbols that litert_learn_layout() needs. */
#define LITERT_LAYOUT_PREFIXES \
    "LiteRtGetTensorBuffer", "_ZN6tflite8Subgraph9SetInputsE", "_ZN6tflite8Subgraph10SetOutputsE", \
        "_ZNK6tflite8Subgraph7GetName"

/* `run` is any of the LiteRtRunCompiledModel functions, or NULL. */
struct tt_litert_layout litert_learn_layout(const struct elf_file *file,
                                            const struct symbols *symbols,
                                            const struct symbol *run);
