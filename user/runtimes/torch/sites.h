/* Where to probe PyTorch's operations. */
#pragma once

#include "decode/runtime.h"

/* Adds the selected operations, and boxed calls, to the source's plan. Says what it cannot add. */
void torch_plan_operations(struct source *source, const struct selection *selection);

/* For a file that exports Dispatcher::callBoxed. */
void torch_plan_boxed_returns(struct source *source);
