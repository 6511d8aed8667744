/* Turns the adapter's records into events. */
#pragma once

#include "decode/runtime.h"

#define TF_RUN_NAME "run"

void tf_decode(struct source *source, const struct envelope *envelope, const void *payload,
               struct event *event);
