/* The capabilities of the calling thread. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

bool capability_held(unsigned capability);

/* Empties every set that exec could pass on, the ambient one included. Safe after fork. */
bool capabilities_drop(void);
