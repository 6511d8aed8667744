/* What the user is told about the runtimes that were found, and those that were not. */
#pragma once

#include "session/session.h"

/* Prints the line that says that the probes are live. `child` may be NULL. */
void print_banner(const struct session_options *options, const struct found_runtimes *runtimes,
                  const struct selection *selection, const struct child *child);

/* Sets the error for a target that has no runtime. `remedy` is appended to the message. */
bool fail_as_untraceable(const char *target, const struct catalog *catalog, const char *remedy,
                         GError **error);

/* Fails if there is nothing to trace. */
bool require_runtimes(const struct session_options *options, const struct found_runtimes *runtimes,
                      const struct catalog *catalog, GError **error);

/* Warns of missing runtimes and kinds, for a command or --wait, where that is known only at the
 * end. */
void warn_of_absences(const struct session_options *options, const struct found_runtimes *runtimes,
                      const struct catalog *catalog, const struct selection *selection);
