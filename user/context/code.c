#include "context/code.h"

#include "context/objects.h"
#include "decode/runtime.h"

#define STANDARD_LIBRARY "^<frozen |/lib(64)?/python3\\.?\\d+t?(\\.zip)?/(?!(site|dist)-packages/)"

struct code_decoder {
    const struct python_package *package;
    GRegex *libraries, *package_files;
    GPtrArray *markers; /* of GRegex, in the package's order */
};

/* A path need not be UTF-8. */
static GRegex *compile(const char *pattern)
{
    return g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
}

/* Beside the package, the code that is never the user's. */
static GRegex *compile_libraries(void)
{
    g_autoptr(GString) pattern = g_string_new(STANDARD_LIBRARY);

    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        if ((*runtime)->python_files)
            g_string_append_printf(pattern, "|%s", (*runtime)->python_files);
    return compile(pattern->str);
}

struct code_decoder *code_decoder_new(const struct python_package *package)
{
    struct code_decoder *decoder = g_new(struct code_decoder, 1);

    *decoder = (struct code_decoder){package, compile_libraries(), compile(package->files),
                                     g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref)};
    for (const struct phase_marker *marker = package->markers; marker->phase; marker++)
        g_ptr_array_add(decoder->markers, compile(marker->frames));
    return decoder;
}

void code_decoder_free(struct code_decoder *decoder)
{
    g_regex_unref(decoder->libraries);
    g_regex_unref(decoder->package_files);
    g_ptr_array_unref(decoder->markers);
    g_free(decoder);
}

static char *decode_name(const struct python_text *text, const void *characters)
{
    g_autofree char *name = python_decode_text(text, characters);

    return g_ref_string_new_intern(name);
}

static const struct phase_marker *marker_of(const struct code_decoder *decoder,
                                            const struct code *code)
{
    g_autofree char *place = g_strconcat(code->file, ":", code->function, NULL);

    for (unsigned i = 0; i < decoder->markers->len; i++)
        if (g_regex_match(decoder->markers->pdata[i], place, 0, NULL))
            return &decoder->package->markers[i];
    return NULL;
}

struct code *code_decode(const struct code_decoder *decoder, const struct python_code *sent,
                         size_t size)
{
    if (size < sizeof *sent ||
        size - sizeof *sent != (size_t)sent->file.size + sent->name.size + sent->line_table_size)
        return NULL;
    const char *file = (const char *)(sent + 1), *name = file + sent->file.size;
    struct code *code = g_new(struct code, 1);

    *code =
        (struct code){decode_name(&sent->file, file), decode_name(&sent->name, name),
                      .lines = {.first_line = sent->first_line,
                                .bytes = g_memdup2(name + sent->name.size, sent->line_table_size),
                                .size = sent->line_table_size}};
    const bool is_packages = g_regex_match(decoder->package_files, code->file, 0, NULL);
    code->is_users = !is_packages && !g_regex_match(decoder->libraries, code->file, 0, NULL);
    code->marker = is_packages ? marker_of(decoder, code) : NULL;
    return code;
}

void code_free(struct code *code)
{
    g_ref_string_release(code->file);
    g_ref_string_release(code->function);
    g_free((void *)code->lines.bytes);
    g_free(code);
}

uint32_t code_line_at(struct code *code, int32_t offset, unsigned minor)
{
    if (code->lines.minor != minor || code->last_offset != offset) {
        code->lines.minor = minor;
        code->last_offset = offset;
        code->last_line = line_table_find(&code->lines, offset);
    }
    return code->last_line;
}
