/* Learns where a ProcessGroupGloo keeps its fields, by having the evaluator run libtorch's own
 * functions on a made-up one. */
#pragma once

#include "c10d/c10d.h"
#include "target/elf_file.h"

#define DEFAULT_GROUP "0" /* the first that is made, which has every rank */

#define GLOO_GROUP "_ZN4c10d16ProcessGroupGloo" /* how its members' mangled names start */

/* The counter is that of the collectives so far, so it is the number of the latest. */
bool group_layout_learn(const struct elf_file *file, struct group_layout *layout, GError **error);
