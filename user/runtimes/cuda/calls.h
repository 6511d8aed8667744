/* Turns the CUDA adapter's records into events. */
#pragma once

#include "event/event.h"
#include "runtimes/cuda/handles.h"

void cuda_decode_call(struct handles *handles, const struct envelope *envelope, const void *payload,
                      struct event *event);
