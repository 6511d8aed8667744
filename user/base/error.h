/* Errors travel as GError, worded as the one line that the user will read: the cause, then the
 * remedy. Everything but events goes to standard error through notice(). */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum exit_status { EXIT_OK, EXIT_FAILED, EXIT_USAGE };

void error_set(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For `return fail(error, ...)`. */
#define fail(...) (error_set(__VA_ARGS__), false)

/* The message of a failure that a notice has already explained. */
#define ALREADY_EXPLAINED ""

/* Prints "tensortrace: " and one line, with any control characters escaped. */
void notice(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The same, unless it has printed this very line before. */
void notice_once(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints the error and gives EXIT_FAILED. */
int report_failure(const GError *error);
