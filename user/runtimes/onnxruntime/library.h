/* What is learnt from one file that holds ONNX Runtime. It needs no symbols. */
#pragma once

#include "arch/virtual_call.h"
#include "onnxruntime/onnxruntime.h"

struct ort_library {
    char *version; /* or NULL */

    /* Where these functions start. */
    uint64_t run;            /* InferenceSession::Run() */
    uint64_t execute_kernel; /* ExecuteKernel() */
    uint64_t pool_thread;    /* PosixThread::ThreadMain(), or 0 */

    struct virtual_call compute; /* of a kernel, in ExecuteKernel() */
    uint64_t context_vtable;
    struct ort_layout layout;
};

/* Whether the file is the C library or the Python module, which has a private copy of it. */
bool ort_is_in(const struct elf_file *file);

struct ort_library *ort_library_learn(const struct elf_file *file, GError **error);
void ort_library_free(void *library);
