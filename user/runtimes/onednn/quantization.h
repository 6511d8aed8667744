/* Rebuilds the scales and zero points of a primitive, as oneDNN prints them. 2.x has getters for
 * them. 3.x has only setters, and keeps them in std::maps or, for zero points up to 3.6, in fields
 * of the attributes. */
#pragma once

#include "runtimes/onednn/snapshot.h"

/* Learns what BPF needs: where the maps are. The rest is learnt when it is first used. */
void quantization_learn(struct library *library);

/* What lines will lack, for a message; or NULL. */
const char *quantization_omission(const struct library *library);

/* Each attribute is followed by a space. */
void quantization_append(GString *out, struct snapshot *snapshot, uint64_t attributes);
