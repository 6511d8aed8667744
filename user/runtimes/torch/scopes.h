/* Autograd's nodes and the ranges of record_function: their sites, and their events. */
#pragma once

#include "decode/source.h"

/* Plans the probes on the making and the running of nodes, if the selection needs them. */
void torch_plan_autograd(struct source *source, const struct selection *selection);

/* False if the record is of neither a node nor a range. */
bool torch_decode_scope(const struct envelope *envelope, const void *payload, struct event *event);
