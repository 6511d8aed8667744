/* The functions of the CUDA driver and of NVRTC that are probed. */
#pragma once

#include "cuda/cuda.h"

struct cuda_function {
    const char *name;
    enum cuda_form form;
    const char *to, *from; /* of a copy, where the function says; `to` is also whose memory it is */
};

/* Ends with a row that has no name. */
extern const struct cuda_function cuda_functions[];
