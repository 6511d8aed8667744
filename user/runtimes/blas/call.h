/* Describes one call of a routine: op(A), op(B) and C as tensors, and their FLOPs and bytes. */
#pragma once

#include "event/event.h"
#include "runtimes/blas/routine.h"

void call_describe(struct event *event, const struct routine *routine,
                   const struct blas_problem *groups, unsigned group_count);
