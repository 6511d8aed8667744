/* Turns the records of NCCL's calls into events. */
#pragma once

#include "common/shared.h"
#include "event/event.h"

void nccl_decode_call(const struct envelope *envelope, const void *payload, struct event *event);
