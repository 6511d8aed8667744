#include "cli/options.h"

#include <sys/stat.h>

void usage_error(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    notice("%s", message);
    g_free(message);
    exit(EXIT_USAGE);
}

error_t option_result(const struct argp *group, int key, GError *error)
{
    const struct argp_option *option = group->options;

    if (!error)
        return 0;
    while (option->key != key)
        option++;
    usage_error("--%s: %s", option->name, error->message);
}

void refuse_to_overwrite(const char *const *paths, const char *output)
{
    struct stat written, read;

    for (; output && *paths; paths++)
        if (stat(output, &written) == 0 && stat(*paths, &read) == 0 &&
            written.st_dev == read.st_dev && written.st_ino == read.st_ino)
            usage_error("%s is a capture that is being read; give -o another file", output);
}
