/* What the user is told about the runtimes that were found, and those that were not. */
#pragma once

#include "session/session.h"

/* The line that says that the probes are live. `child` may be NULL. */
void print_banner(const struct session_options *options, const struct found_runtimes *runtimes,
                  const struct selection *selection, const struct child *child);

/* For a target that has no runtime. `remedy` is appended to the message. */
bool fail_as_untraceable(const char *target, const struct catalog *catalog, const char *remedy,
                         GError **error);

/* Fails if there is nothing to trace. */
bool require_runtimes(const struct session_options *options, const struct found_runtimes *runtimes,
                      const struct catalog *catalog, GError **error);

/* For runs whose runtimes are known only at the end. */
void warn_of_absences(const struct session_options *options, const struct found_runtimes *runtimes,
                      const struct catalog *catalog, const struct selection *selection);
