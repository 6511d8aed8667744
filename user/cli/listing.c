#include "cli/listing.h"

#include "base/text.h"

static const struct source *source_at(const GPtrArray *sources, unsigned index)
{
    return sources->pdata[index];
}

static void append_names(GString *out, const struct source *source)
{
    for (unsigned i = 0; i < source->names->len; i++)
        text_append_escaped(g_string_append(out, i ? ", " : ""), source->names->pdata[i]);
}

static void append_line(GString *out, const char *label, const char *text)
{
    if (!text)
        return;
    g_string_append_printf(out, "  %-8s", label);
    text_append_escaped(out, text);
    g_string_append_c(out, '\n');
}

void listing_append_blocks(GString *out, const GPtrArray *sources)
{
    for (unsigned i = 0; i < sources->len; i++) {
        const struct source *source = source_at(sources, i);
        g_autofree char *kinds = kinds_join(source->kinds, " ");
        append_names(out, source);
        g_string_append_c(out, '\n');
        append_line(out, "file", source->file->path);
        append_line(out, "version", source->version);
        append_line(out, "by", source->summary);
        append_line(out, "kinds", kinds);
    }
}

static int compare_names(const struct source *a, const struct source *b)
{
    int order = 0;

    for (unsigned i = 0; !order && i < MIN(a->names->len, b->names->len); i++)
        order = strcmp(a->names->pdata[i], b->names->pdata[i]);
    return order ? order : (int)a->names->len - (int)b->names->len;
}

static int by_names_and_path(const void *first, const void *second)
{
    const struct source *a = *(void *const *)first, *b = *(void *const *)second;

    return compare_names(a, b) ?: strcmp(a->file->path, b->file->path);
}

/* The length of the folder that holds all the files, with its last slash; 0 for the root. */
static size_t shared_folder_length(const GPtrArray *sources)
{
    const char *first = source_at(sources, 0)->file->path;
    size_t length = strlen(first);

    for (unsigned i = 1; i < sources->len; i++)
        while (strncmp(first, source_at(sources, i)->file->path, length) != 0)
            length--;
    while (length && first[length - 1] != '/')
        length--;
    return length > 1 ? length : 0;
}

static void append_heading(GString *out, const GPtrArray *sources, unsigned first)
{
    const struct source *source = source_at(sources, first);
    uint64_t kinds = 0;

    for (unsigned i = first; i < sources->len && !compare_names(source, source_at(sources, i)); i++)
        kinds |= source_at(sources, i)->kinds;
    g_autofree char *names = kinds_join(kinds, " ");
    append_names(out, source);
    g_string_append_printf(out, ": %s\n", names);
}

static void append_file(GString *out, const struct source *source, size_t folder_length)
{
    text_append_escaped(g_string_append(out, "  "), source->file->path + folder_length);
    if (source->version)
        text_append_escaped(g_string_append(out, ", version "), source->version);
    if (source->summary)
        text_append_escaped(g_string_append(out, ": "), source->summary);
    g_string_append_c(out, '\n');
}

void listing_append_folded(GString *out, GPtrArray *sources)
{
    const size_t folder_length = sources->len > 1 ? shared_folder_length(sources) : 0;

    g_ptr_array_sort(sources, by_names_and_path);
    if (folder_length) {
        g_autofree char *folder = g_strndup(source_at(sources, 0)->file->path, folder_length);
        text_append_escaped(g_string_append(out, "in "), folder);
        g_string_append_c(out, '\n');
    }
    for (unsigned i = 0; i < sources->len; i++) {
        if (!i || compare_names(source_at(sources, i - 1), source_at(sources, i)))
            append_heading(out, sources, i);
        append_file(out, source_at(sources, i), folder_length);
    }
}
