/* Where a memory object keeps the address of its elements. */
#pragma once

#include "runtimes/onednn/library.h"

/* Adds that to the layout. Finding the class of host storage takes a search of the file. */
bool storage_learn(struct library *library);
