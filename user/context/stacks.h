/* Turns the Python stacks that BPF sends into contexts, and finds them by their ids. */
#pragma once

#include "event/context.h"
#include "kernel/programs.h"

/* `programs` may be NULL. `stack_bytes` bounds the stacks that are kept, by their size as printed.
 * Frames share their texts, so they take less. */
struct python_stacks *python_stacks_new(struct programs *programs, size_t stack_bytes);
void python_stacks_free(struct python_stacks *stacks);

/* Takes a RECORD_CODE or a RECORD_STACK. */
void python_stacks_define(struct python_stacks *stacks, const struct envelope *envelope);

bool python_stacks_has_code(struct python_stacks *stacks, uint64_t id);

/* The context of a record that has a stack, valid until the next call of either function. NULL if
 * the stack has been forgotten; BPF then sends it again. */
struct context *python_stacks_find(struct python_stacks *stacks, const struct envelope *envelope);
