#include "session/source_setup.h"

enum state { UNSEEN, PLANNED, READY, REFUSED };

struct source_setup {
    struct programs *programs;
    struct reader *reader;
    const struct selection *selection;
    GHashTable *states; /* by source */
    GHashTable *stored; /* by source, its struct map_entries */
    struct found_runtimes found;
};

static int by_text(const void *first, const void *second, G_GNUC_UNUSED void *unused)
{
    return strcmp(first, second);
}

static GTree *versions_new(void)
{
    return g_tree_new_full(by_text, NULL, g_free, g_free);
}

struct source_setup *source_setup_new(struct programs *programs, struct reader *reader,
                                      const struct selection *selection)
{
    struct source_setup *setup = g_new(struct source_setup, 1);

    *setup = (struct source_setup){
        .programs = programs,
        .reader = reader,
        .selection = selection,
        .states = g_hash_table_new(NULL, NULL),
        .stored = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)map_entries_free),
        .found = {versions_new(), versions_new(), 0}};
    return setup;
}

void source_setup_free(struct source_setup *setup)
{
    g_hash_table_unref(setup->states);
    g_hash_table_unref(setup->stored);
    g_tree_unref(setup->found.selected);
    g_tree_unref(setup->found.passed_over);
    g_free(setup);
}

static enum state state_of(const struct source_setup *setup, const struct source *source)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(setup->states, source));
}

static void advance(struct source_setup *setup, struct source *source, enum state state,
                    const GError *error)
{
    if (error)
        notice("%s: %s is not traced: %s", source->file->path, source->probes->program.name,
               error->message);
    g_hash_table_insert(setup->states, source, GINT_TO_POINTER(error ? REFUSED : state));
}

void source_setup_plan(struct source_setup *setup, struct source *source)
{
    const struct probe_set *probes = source->probes;
    g_autoptr(GError) error = NULL;

    if (state_of(setup, source) != UNSEEN)
        return;
    if (!source_is_adapter(source) || source_is_selected(source, setup->selection)) {
        if (probes->prepare || source_is_header(source)) /* the others often need no program */
            programs_preload(setup->programs, &probes->program);
        probes->plan(source, setup->selection, &error);
    }
    advance(setup, source, PLANNED, error);
}

static void record_found(struct source_setup *setup, const struct source *source)
{
    struct found_runtimes *found = &setup->found;
    const char *version = source_is_adapter(source) ? source->version : NULL;

    for (unsigned i = 0; i < source->names->len; i++) {
        char *name = source->names->pdata[i];
        GTree *versions =
            selection_has_runtime(setup->selection, name) ? found->selected : found->passed_over;
        if (!g_tree_lookup(versions, name))
            g_tree_insert(versions, g_strdup(name), g_strdup(version));
    }
    if (source_is_selected(source, setup->selection)) {
        found->kinds |= source->kinds;
        reader_post(setup->reader, (struct message){MESSAGE_FOUND, .source = source});
    }
}

static bool prepare(struct source_setup *setup, const struct source *source, GError **error)
{
    if (!source->probes->prepare || !source->plan.sites[SITES_ALWAYS]->len)
        return true;
    struct bpf_object *program = programs_load(setup->programs, &source->probes->program, error);
    if (!program)
        return false;
    struct map_entries *stored = map_entries_new(program);
    g_hash_table_insert(setup->stored, (void *)source, stored);
    return source->probes->prepare(source, stored, error);
}

bool source_setup_confirm(struct source_setup *setup, struct source *source)
{
    g_autoptr(GError) error = NULL;

    if (state_of(setup, source) == PLANNED) {
        if (prepare(setup, source, &error) && source->runtime)
            record_found(setup, source);
        advance(setup, source, READY, error);
    }
    return state_of(setup, source) == READY;
}

void source_setup_forget(struct source_setup *setup, const struct source *source)
{
    g_hash_table_remove(setup->states, source);
    g_hash_table_remove(setup->stored, source);
}

const struct found_runtimes *source_setup_found(const struct source_setup *setup)
{
    return &setup->found;
}
