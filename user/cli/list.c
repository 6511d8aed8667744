/* `tensortrace list`: shows the runtimes and probes in processes or files. */
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "session/banner.h"

#include <errno.h>

struct arguments {
    GArray *pids;
    GPtrArray *paths;
};

static const struct argp command;

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    g_autoptr(GError) error = NULL;

    /* `-p $(pgrep python)` gives the pids after the first as arguments. */
    if (key == ARGP_KEY_ARG && arguments->pids->len && !text[strspn(text, "0123456789")])
        key = 'p';
    if (key == 'p')
        parse_pids(text, arguments->pids, &error);
    else if (key == ARGP_KEY_ARG)
        g_ptr_array_add(arguments->paths, text);
    else if (key == ARGP_KEY_END && !arguments->pids->len && !arguments->paths->len)
        usage_error("nothing to list; give -p PID or a file");
    else
        return ARGP_ERR_UNKNOWN;
    return option_result(&command, key, error);
}

static const struct argp command = {
    .options =
        (const struct argp_option[]){{"pid", 'p', "PID[,PID...]", 0, "Running processes", 0}, {0}},
    .parser = parse,
    .args_doc = "list -p PID[,PID...]\nlist FILE...",
    .doc = "Show the runtimes and probes in processes, executables or libraries.",
};

static void append_line(GString *out, const char *label, const char *text)
{
    g_string_append_printf(out, "  %-8s", label);
    text_append_escaped(out, text);
    g_string_append_c(out, '\n');
}

static void append_source(GString *out, const struct source *source)
{
    g_autofree char *kinds = kinds_join(source->kinds, " ");

    for (unsigned i = 0; i < source->names->len; i++) {
        g_string_append(out, i ? ", " : "");
        text_append_escaped(out, source->names->pdata[i]);
    }
    g_string_append_c(out, '\n');
    append_line(out, "file", source->file->path);
    if (source->version)
        append_line(out, "version", source->version);
    if (source->summary)
        append_line(out, "by", source->summary);
    append_line(out, "kinds", kinds);
}

static void append_sources(GString *out, const GPtrArray *sources)
{
    for (unsigned i = 0; i < sources->len; i++)
        if (((const struct source *)sources->pdata[i])->runtime)
            append_source(out, sources->pdata[i]);
}

static bool show(const GString *found, const char *target, const struct catalog *catalog,
                 GError **error)
{
    if (!found->len)
        return fail_as_untraceable(target, catalog, "", error);
    return (fputs(found->str, stdout) >= 0 && fflush(stdout) == 0) ||
           fail(error, "cannot write standard output: %s", g_strerror(errno));
}

static bool list_process(pid_t pid, GError **error)
{
    g_autoptr(Catalog) catalog = catalog_new(NULL);
    g_autoptr(GString) found = g_string_new(NULL);
    g_autofree char *target = g_strdup_printf("pid %d", pid);

    if (!process_check(pid, error))
        return false;
    g_autoptr(GArray) mappings = process_mappings(pid, error);
    for (unsigned i = 0; mappings && i < mappings->len; i++) {
        const struct code_file *file =
            catalog_examine_mapping(catalog, pid, &g_array_index(mappings, struct mapping, i));
        if (file)
            append_sources(found, file->sources);
    }
    return mappings && show(found, target, catalog, error);
}

static bool list_file(const char *path, GError **error)
{
    g_autoptr(Catalog) catalog = catalog_new(NULL);
    g_autoptr(GString) found = g_string_new(NULL);
    const GPtrArray *sources = catalog_examine_file(catalog, path, error);

    if (sources)
        append_sources(found, sources);
    return sources && show(found, path, catalog, error);
}

int command_list(int argc, char **argv)
{
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    int status = EXIT_OK;

    argp_parse(&command, argc, argv, 0, NULL, &(struct arguments){pids, paths});
    for (unsigned i = 0; i < pids->len + paths->len; i++) {
        g_autoptr(GError) error = NULL;
        if (i < pids->len && pids->len > 1)
            printf("pid %d:\n", g_array_index(pids, pid_t, i));
        if (!(i < pids->len ? list_process(g_array_index(pids, pid_t, i), &error)
                            : list_file(paths->pdata[i - pids->len], &error)))
            status = report_failure(error);
    }
    return status;
}
