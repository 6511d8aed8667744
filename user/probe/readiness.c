#include "probe/readiness.h"

#include "runtimes/map_entries.h"

enum stage { UNSEEN, PLANNED, READY, REFUSED };

struct readiness {
    struct programs *programs;
    struct reader *reader;
    const struct selection *selection;
    GHashTable *stages; /* by source */
    GHashTable *stored; /* by source, its struct map_entries */
    struct findings findings;
};

static int by_text(const void *first, const void *second, G_GNUC_UNUSED void *unused)
{
    return strcmp(first, second);
}

static GTree *versions_new(void)
{
    return g_tree_new_full(by_text, NULL, g_free, g_free);
}

struct readiness *readiness_new(struct programs *programs, struct reader *reader,
                                const struct selection *selection)
{
    struct readiness *readiness = g_new(struct readiness, 1);

    *readiness = (struct readiness){
        .programs = programs,
        .reader = reader,
        .selection = selection,
        .stages = g_hash_table_new(NULL, NULL),
        .stored = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)map_entries_free),
        .findings = {versions_new(), versions_new(), 0}};
    return readiness;
}

void readiness_free(struct readiness *readiness)
{
    g_hash_table_unref(readiness->stages);
    g_hash_table_unref(readiness->stored);
    g_tree_unref(readiness->findings.selected);
    g_tree_unref(readiness->findings.passed_over);
    g_free(readiness);
}

static enum stage stage_of(const struct readiness *readiness, const struct source *source)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(readiness->stages, source));
}

static void advance(struct readiness *readiness, struct source *source, enum stage stage,
                    const GError *error)
{
    if (error)
        notice("%s: %s is not traced: %s", source->file->path, source->runtime->name,
               error->message);
    g_hash_table_insert(readiness->stages, source, GINT_TO_POINTER(error ? REFUSED : stage));
}

void readiness_plan(struct readiness *readiness, struct source *source)
{
    const struct runtime *runtime = source->runtime;
    g_autoptr(GError) error = NULL;

    if (stage_of(readiness, source) != UNSEEN)
        return;
    if (runtime->role != ROLE_ADAPTER || source_is_selected(source, readiness->selection)) {
        if (runtime->prepare || runtime->role == ROLE_PROBES) /* others often plan no sites */
            programs_preload(readiness->programs, runtime);
        runtime->plan(source, readiness->selection, &error);
    }
    advance(readiness, source, PLANNED, error);
}

static void record_finding(struct readiness *readiness, const struct source *source)
{
    struct findings *findings = &readiness->findings;
    const char *version = source->runtime->role == ROLE_ADAPTER ? source->version : NULL;

    for (unsigned i = 0; i < source->names->len; i++) {
        char *name = source->names->pdata[i];
        GTree *versions = selection_has_runtime(readiness->selection, name) ? findings->selected
                                                                            : findings->passed_over;
        if (!g_tree_lookup(versions, name))
            g_tree_insert(versions, g_strdup(name), g_strdup(version));
    }
    if (source_is_selected(source, readiness->selection)) {
        findings->kinds |= source->kinds;
        reader_post(readiness->reader, (struct news){NEWS_FOUND, .source = source});
    }
}

static bool prepare(struct readiness *readiness, const struct source *source, GError **error)
{
    if (!source->runtime->prepare || !source->plan.sites[SITES_ALWAYS]->len)
        return true;
    struct bpf_object *program = programs_load(readiness->programs, source->runtime, error);
    if (!program)
        return false;
    struct map_entries *stored = map_entries_new(program);
    g_hash_table_insert(readiness->stored, (void *)source, stored);
    return source->runtime->prepare(source, stored, error);
}

bool readiness_confirm(struct readiness *readiness, struct source *source)
{
    g_autoptr(GError) error = NULL;

    if (stage_of(readiness, source) == PLANNED) {
        if (prepare(readiness, source, &error) && source->runtime->role != ROLE_SUPPORT)
            record_finding(readiness, source);
        advance(readiness, source, READY, error);
    }
    return stage_of(readiness, source) == READY;
}

void readiness_forget(struct readiness *readiness, const struct source *source)
{
    g_hash_table_remove(readiness->stages, source);
    g_hash_table_remove(readiness->stored, source);
}

const struct findings *readiness_findings(const struct readiness *readiness)
{
    return &readiness->findings;
}
