/* Learns from NCCL's own code where a communicator keeps its rank, size and hash. */
#pragma once

#include "nccl/nccl.h"
#include "target/symbols.h"

/* It gives the rank and size together or not at all, and the hash only with them. */
struct tt_nccl_layout nccl_learn_layout(const struct elf_file *file, const struct symbols *symbols);
