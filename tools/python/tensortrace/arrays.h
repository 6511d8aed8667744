/* Built against Python's headers.
 *
 * Any object with the buffer protocol or DLPack, as a tensor for the probes. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define TT_RUNTIME "python"
#include <tensortrace.h>

struct array {
    struct tt_item tensor; /* valid until array_close() */
    Py_buffer buffer;
    PyObject *owner; /* a capsule, or a copy of the elements */
    int64_t strides[TT_MAX_RANK];
    char device[32];
};

/* 0, or -1 with an exception set. Close the array either way. */
__attribute__((visibility("hidden"))) int array_open(struct array *array, PyObject *object);
__attribute__((visibility("hidden"))) void array_close(struct array *array);
