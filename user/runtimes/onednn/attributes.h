/* Rebuilds the attributes of a primitive, such as its post-ops, as oneDNN prints them. */
#pragma once

#include "runtimes/onednn/snapshot.h"

/* The attributes field of a verbose line. */
void attributes_append(GString *out, struct snapshot *snapshot);
