/* Turns the records of runs and nodes into events. */
#pragma once

#include "decode/source.h"
#include "event/event.h"

#define ORT_RUN_NAME "run"

void ort_decode(struct source *source, const struct envelope *envelope, const void *payload,
                struct event *event);
