#include "base/error.h"

#include "base/text.h"

#include <stdio.h>

#define MAX_REMEMBERED 1024 /* lines of notice_once() */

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

void notice_once(const char *format, ...)
{
    static GHashTable *printed;
    static GMutex lock;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    va_list arguments;

    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!printed)
        printed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_size(printed) == MAX_REMEMBERED)
        g_hash_table_remove_all(printed);
    if (g_hash_table_add(printed, message))
        notice("%s", message);
}

int report_failure(const GError *error)
{
    if (*error->message)
        notice("%s", error->message);
    return EXIT_FAILED;
}
