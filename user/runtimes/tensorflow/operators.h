/* What is known of TensorFlow's operations. */
#pragma once

#include "decode/node_types.h"
#include "event/event.h"

extern struct type_table tf_operators;

/* For a kernel that has its inputs and outputs. */
void tf_add_flops(struct event *kernel);
