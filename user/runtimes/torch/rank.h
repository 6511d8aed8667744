#pragma once

#include "runtimes/subset.h"

/* Puts first the operations in which models spend their time. */
function_rank torch_rank;
