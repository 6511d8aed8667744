#include "decode/unsupported.h"

static bool exports_any(const struct elf_file *file, const char *const *names)
{
    g_autoptr(Symbols) symbols = symbols_find(file, SYMBOLS_EXPORTED, names);

    for (const char *const *name = names; *name; name++)
        if (symbols_function(symbols, *name))
            return true;
    return false;
}

bool unsupported_recognise(struct unsupported *runtime, const struct source *source, GError **error)
{
    if (!exports_any(source->file, runtime->exports))
        return false;
    if (!runtime->first_path)
        runtime->first_path = g_strdup(source->file->path);
    return g_str_equal(runtime->first_path, source->file->path) &&
           fail(error, "%s is not supported, so its own operations are not traced", runtime->title);
}
