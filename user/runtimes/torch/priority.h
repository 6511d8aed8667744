#pragma once

#include "decode/subset.h"

/* Puts first the operations in which models spend their time. */
function_priority torch_priority;
