/* Turns the CUDA adapter's records into events. */
#pragma once

#include "event/event.h"

/* The names behind the handles of kernels and programs, in every process. */
GHashTable *cuda_names_new(void);

void cuda_decode_call(GHashTable *names, const struct envelope *envelope, const void *payload,
                      struct event *event);
