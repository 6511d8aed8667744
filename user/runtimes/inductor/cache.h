/* Looks a generated kernel up in Inductor's cache, where its library is CACHE/XX/HASH.so. */
#pragma once

#include "inductor/inductor.h"
#include "target/elf_file.h"

/* Gives its fused name, for the caller to free, and sets `uses` unless that is NULL. A kernel whose
 * source is gone is named after its file, with a notice. Any thread may call this. */
char *inductor_cache_look_up(const struct elf_file *library, uint8_t uses[INDUCTOR_MAX_OBJECTS]);
