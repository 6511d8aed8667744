/* The code that one process maps, and the native calls on its threads' stacks. */
#pragma once

#include "arch/unwind.h"
#include "sampling/images.h"

struct address_space *address_space_new(struct images *images, pid_t pid);
void address_space_free(struct address_space *space);

/* Reads the process's mappings again. They stay as they were if it has ended. */
void address_space_update(struct address_space *space);

/* With the addresses that it has in the process. Its layout is NULL if there is none. */
struct interpreter address_space_interpreter(struct address_space *space);

/* Gives the functions on a stack, innermost first, up to the interpreter's loop. They last until
 * the next update or call. Returns how many there are. */
unsigned address_space_calls(struct address_space *space, const struct stack_copy *stack,
                             const struct meaning *calls[MAX_NATIVE_FRAMES]);
