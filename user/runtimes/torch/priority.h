/* Which operations to probe first, on a kernel that cannot probe them all. */
#pragma once

#include "decode/subset.h"

/* Puts first the operations in which models spend their time. */
function_priority torch_priority;
