#include "output/formats.h"

#include "decode/runtime.h"

extern const struct format verbose_format, csv_format, native_format, json_format, perfetto_format;

static const struct format *const general[] = {&verbose_format, &csv_format, &native_format,
                                               &json_format, &perfetto_format};

const struct format *const *formats_all(void)
{
    static GPtrArray *all;

    if (!all) {
        all = g_ptr_array_new_null_terminated(0, NULL, true);
        for (unsigned i = 0; i < G_N_ELEMENTS(general); i++)
            g_ptr_array_add(all, (void *)general[i]);
        for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
            if ((*runtime)->format)
                g_ptr_array_add(all, (void *)(*runtime)->format);
    }
    return (const struct format *const *)all->pdata;
}

const char *const *formats_names(void)
{
    static GPtrArray *names;

    if (!names) {
        names = g_ptr_array_new_null_terminated(0, NULL, true);
        for (const struct format *const *format = formats_all(); *format; format++)
            g_ptr_array_add(names, (void *)(*format)->name);
    }
    return (const char *const *)names->pdata;
}

void hide_inner_operations(struct selection *selection)
{
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
        if ((*runtime)->hides_inner_operations)
            g_ptr_array_add(selection->shallow_runtimes, (char *)(*runtime)->name);
}

struct sink *format_open(const struct format *format, struct stream *stream,
                         const struct format_options *options, struct selection *selection)
{
    const uint64_t chosen = selection->filter.kinds & format->only_kinds;

    if (format->only_kinds)
        selection->filter.kinds = chosen ? chosen : format->only_kinds;
    selection->filter.cpu_times |= format->shows_cpu_times;
    if (format->is_for_people && !selection->filter.find) /* --find must see the innermost one */
        hide_inner_operations(selection);
    return format->new_sink(stream, options);
}
