#include "base/error.h"

#include "base/text.h"

#include <stdio.h>

void error_set(GError **error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(
        error, g_error_new_valist(g_quark_from_static_string("tensortrace"), 0, format, arguments));
    va_end(arguments);
}

void notice(const char *format, ...)
{
    g_autoptr(GString) line = g_string_new("tensortrace: ");
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    text_append_escaped(line, message);
    g_string_append_c(line, '\n');
    fputs(line->str, stderr);
}

int report_failure(const GError *error)
{
    if (*error->message)
        notice("%s", error->message);
    return EXIT_FAILED;
}
