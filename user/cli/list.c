/* `tensortrace list`: shows the runtimes and probes in processes or files. */
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/options.h"
#include "session/banner.h"

#include <errno.h>
#include <unistd.h>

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

static void add_sources(GPtrArray *found, const GPtrArray *sources)
{
    for (unsigned i = 0; i < sources->len; i++)
        if (((const struct source *)sources->pdata[i])->runtime)
            g_ptr_array_add(found, sources->pdata[i]);
}

static char *describe(GPtrArray *found, const char *target, const struct catalog *catalog,
                      GError **error)
{
    if (!found->len) {
        fail_as_untraceable(target, catalog, "", error);
        return NULL;
    }
    GString *out = g_string_new(NULL);
    if (isatty(STDOUT_FILENO))
        listing_append_folded(out, found);
    else
        listing_append_blocks(out, found);
    return g_string_free(out, false);
}

static bool show(const char *text, GError **error)
{
    return (fputs(text, stdout) >= 0 && fflush(stdout) == 0) ||
           fail(error, "cannot write standard output: %s", g_strerror(errno));
}

/* The workers of a job have one listing. `seen` has, by listing, the line that stands for it. */
static bool list_process(pid_t pid, GHashTable *seen, GError **error)
{
    g_autoptr(Catalog) catalog = catalog_new(NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    g_autofree char *target = g_strdup_printf("pid %d", pid);

    if (!process_check(pid, error))
        return false;
    g_autoptr(GArray) mappings = process_mappings(pid, error);
    for (unsigned i = 0; mappings && i < mappings->len; i++) {
        const struct code_file *file =
            catalog_examine_mapping(catalog, pid, &g_array_index(mappings, struct mapping, i));
        if (file)
            add_sources(found, file->sources);
    }
    g_autofree char *text = mappings ? describe(found, target, catalog, error) : NULL;
    if (!text)
        return false;
    const char *repetition = g_hash_table_lookup(seen, text);
    if (repetition && isatty(STDOUT_FILENO))
        return show(repetition, error);
    g_hash_table_insert(seen, g_strdup(text), g_strdup_printf("  the same as %s\n", target));
    return show(text, error);
}

static bool list_file(const char *path, GError **error)
{
    g_autoptr(Catalog) catalog = catalog_new(NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    const GPtrArray *sources = catalog_examine_file(catalog, path, error);

    if (!sources)
        return false;
    add_sources(found, sources);
    g_autofree char *text = describe(found, path, catalog, error);
    return text && show(text, error);
}

int command_list(int argc, char **argv)
{
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    int status = EXIT_OK;

    argp_parse(&command, argc, argv, 0, NULL, &(struct arguments){pids, paths});
    for (unsigned i = 0; i < pids->len + paths->len; i++) {
        g_autoptr(GError) error = NULL;
        if (i < pids->len && pids->len > 1)
            printf("pid %d:\n", g_array_index(pids, pid_t, i));
        if (!(i < pids->len ? list_process(g_array_index(pids, pid_t, i), seen, &error)
                            : list_file(paths->pdata[i - pids->len], &error)))
            status = report_failure(error);
    }
    return status;
}
