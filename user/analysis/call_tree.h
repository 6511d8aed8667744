/* Wall time by stack, for flame graphs. Past a limit on nodes, a new stack is cut at its deepest
 * frame that is already there. */
#pragma once

#include "event/event.h"

struct call_tree *call_tree_new(void);
void call_tree_free(struct call_tree *tree);
void call_tree_add(struct call_tree *tree, const struct event *sample);

/* Frames are indexes into this array of texts. */
const GPtrArray *call_tree_frames(const struct call_tree *tree);

/* `frames` starts at the root. Its first `named` end in the sample's name, and follow the Python
 * frames, or the native ones where there is no Python. The rest are native frames below that. */
typedef void stack_visitor(const uint32_t *frames, unsigned count, unsigned named, uint64_t ns,
                           void *context);

/* Visits each stack that has time. Unless `with_native`, stacks end at the sample's name. */
void call_tree_visit(const struct call_tree *tree, bool with_native, stack_visitor *visit,
                     void *context);
