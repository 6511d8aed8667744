/* Learns where a library keeps a node's names and tensors, from its own accessors. */
#pragma once

#include "arch/evaluator.h"
#include "onnxruntime/onnxruntime.h"

/* Addresses in the file. */
struct accessors {
    uint64_t api;            /* the table OrtApi */
    uint64_t context_vtable; /* of OpKernelContextInternal */
    uint64_t failure_report; /* the code that writes a failed node's type and name */
};

bool ort_learn_layout(struct evaluator *evaluator, const struct accessors *accessors,
                      struct ort_layout *layout, GError **error);
