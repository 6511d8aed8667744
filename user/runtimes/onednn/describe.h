/* Builds the info string, the eight middle fields of a verbose line, where oneDNN has not. */
#pragma once

#include "runtimes/onednn/snapshot.h"

/* NULL for a kind of primitive that is not known here, or if any part cannot be had. */
char *describe_snapshot(struct snapshot *snapshot);

/* The descriptors and problem of a matmul or reorder. `weights` is NULL for a reorder. */
void describe_operands(struct library *library, GString *descriptors, GString *problem,
                       const struct md *source, const struct md *weights, const struct md *bias,
                       const struct md *destination);
