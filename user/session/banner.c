#include "session/banner.h"

static gboolean append_runtime(void *name, void *version, void *list)
{
    g_string_append_printf(list, "%s%s%s%s", ((GString *)list)->len ? ", " : "", (char *)name,
                           version ? " " : "", version ? (char *)version : "");
    return false;
}

static char *join(GTree *runtimes)
{
    GString *list = g_string_new(NULL);

    g_tree_foreach(runtimes, append_runtime, list);
    return g_string_free(list, false);
}

static char *name_targets(const struct targets *targets)
{
    if (targets->command)
        return g_strdup(targets->command[0]);
    if (targets->cgroup)
        return g_strdup(targets->cgroup);

    GString *list = g_string_new(targets->pids->len > 1 ? "pids" : "pid");
    for (unsigned i = 0; i < targets->pids->len; i++)
        g_string_append_printf(list, "%s %d", i ? "," : "", g_array_index(targets->pids, pid_t, i));
    return g_string_free(list, false);
}

static void warn_of_missing_kinds(const struct found_runtimes *runtimes,
                                  const struct selection *selection)
{
    const uint64_t missing = selection->named_kinds & selection->filter.kinds & ~runtimes->kinds;
    g_autofree char *kinds = kinds_join(missing, " or ");
    g_autofree char *found = join(runtimes->selected);

    if (missing)
        notice("warning: no %s events can come from %s", kinds, found);
}

void print_banner(const struct session_options *options, const struct found_runtimes *runtimes,
                  const struct selection *selection, const struct child *child)
{
    g_autofree char *targets = name_targets(&options->targets);
    g_autofree char *found =
        join(g_tree_nnodes(runtimes->in_use) ? runtimes->in_use : runtimes->selected);

    if (child) {
        notice("tracing %s, pid %d", targets, child->pid);
    } else if (g_tree_nnodes(runtimes->selected)) {
        if (!options->wait)
            warn_of_missing_kinds(runtimes, selection);
        notice("tracing %s: %s", targets, found);
    } else {
        notice("tracing %s: %s", targets,
               selection->sample_hz ? "samples only" : "waiting for a runtime");
    }
}

bool fail_as_untraceable(const char *target, const struct catalog *catalog, const char *remedy,
                         GError **error)
{
    g_autofree char *looked_for = runtimes_looked_for();

    if (catalog_has_refusals(catalog))
        return fail(error, "%s", ALREADY_EXPLAINED);
    return fail(error, "found nothing to trace in %s; looked for %s%s", target, looked_for, remedy);
}

bool require_runtimes(const struct session_options *options, const struct found_runtimes *runtimes,
                      const struct catalog *catalog, GError **error)
{
    g_autofree char *targets = name_targets(&options->targets);
    g_autofree char *passed_over = join(runtimes->passed_over);
    const bool may_come = !options->targets.command && !options->wait;

    if (g_tree_nnodes(runtimes->selected))
        return true;
    if (g_tree_nnodes(runtimes->passed_over))
        return fail(error, "-r names no runtime of %s, which has %s", targets, passed_over);
    return fail_as_untraceable(
        targets, catalog,
        may_come ? "; use --wait if one is loaded later, or -F if a child has it" : "", error);
}

void warn_of_absences(const struct session_options *options, const struct found_runtimes *runtimes,
                      const struct catalog *catalog, const struct selection *selection)
{
    g_autoptr(GError) error = NULL;

    if (require_runtimes(options, runtimes, catalog, &error))
        warn_of_missing_kinds(runtimes, selection);
    else if (*error->message)
        notice("warning: %s", error->message);
}
