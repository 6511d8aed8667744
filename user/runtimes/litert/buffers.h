/* LiteRT's tensors in events. Its numbers for memory other than the host's are kept in the
 * attribute `buffer_types`, one for each tensor, since its own line needs them. */
#pragma once

#include "decode/runtime.h"
#include "litert/litert.h"

/* If `settled` (see struct litert_call), the tensors get the slots of the contents that BPF
 * sent. */
void litert_add_tensors(struct event *event, enum tensor_role role,
                        const struct litert_tensor *tensors, unsigned count, bool settled);

/* A TensorBuffer line for each tensor, of an invocation that succeeded and has contents. */
bool litert_native(GString *out, const struct event *event, const struct line_style *style,
                   bool first);
