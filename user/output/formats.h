/* Every value of -f. */
#pragma once

#include "event/format.h"

/* Both end with NULL, and are in the same order. The first is the default. */
const struct format *const *formats_all(void);
const char *const *formats_names(void);

/* Narrows the selection to what the format shows by default, and opens it. */
struct sink *format_open(const struct format *format, struct stream *stream,
                         const struct format_options *options, struct selection *selection);

/* Selects only the outermost operations of the runtimes that ask for that, unless --depth is given.
 */
void hide_inner_operations(struct selection *selection);
