/* The value of -c: matmul,convolution | all,-reorder | 0x4020 */
#pragma once

#include "base/error.h"
#include "event/names.h"

/* Adds the list's inclusions and exclusions to the two masks. */
bool component_list_parse(const char *list, uint64_t *included, uint64_t *excluded, GError **error);
