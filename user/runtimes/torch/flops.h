/* The FLOPs and bytes of the operations whose shapes determine them. A multiplication and an
 * addition are two FLOPs; biases and softmaxes are not counted, as in torch.utils.flop_counter. */
#pragma once

#include "event/event.h"

/* NULL if there is none. */
const struct flops_rule *flops_rule_for(const char *name);

/* Adds the attributes `flops` and `bytes`. With `has_out`, the last input is the output again. */
void flops_add(const struct flops_rule *rule, bool has_out, struct event *event);
