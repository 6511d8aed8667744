/* The adapter for Halide's ahead-of-time pipelines, and the runtime that is linked with them. JIT
 * code is in no file, so it needs the bridge in tools/halide. */
#include "runtimes/halide/records.h"
#include "runtimes/halide/trace.h"
#include "target/notes.h"

#include "halide/halide.skel.h"

#include <string.h>

static void free_state(void *state)
{
    struct halide_file *file = state;

    symbols_free(file->runtime);
    pipelines_free(file->pipelines);
    g_free(file);
}

static const struct pipeline *pipeline_at(const struct halide_file *file, unsigned index)
{
    return &g_array_index(file->pipelines->all, struct pipeline, index);
}

static const struct symbol *function_named(const struct source *source, const char *name)
{
    const struct symbol *symbol =
        symbols_get(((const struct halide_file *)source->state)->runtime, name);

    return symbol && symbol->is_function ? symbol : NULL;
}

static bool recognise(struct source *source, G_GNUC_UNUSED GError **error)
{
    struct halide_file *file = source->state = g_new0(struct halide_file, 1);
    g_autoptr(GString) summary = g_string_new(NULL);

    file->runtime = symbols_find(source->file, SYMBOLS_ALL, (const char *[]){"halide_", NULL});
    const bool has_runtime = function_named(source, "halide_error");
    file->pipelines = pipelines_find(source->file);
    if (!has_runtime && !file->pipelines->all->len)
        return false;

    source->kinds = KIND_BIT(TT_KIND_EXEC);
    if (has_runtime)
        source->kinds |= KIND_BIT(TT_KIND_ERROR) | KIND_BIT(TT_KIND_MEMORY);
    if (function_named(source, "halide_trace_helper"))
        source->kinds |= STEP_KINDS;
    g_string_append(summary, has_runtime ? "runtime" : "");
    for (unsigned i = 0; i < file->pipelines->all->len; i++)
        g_string_append_printf(summary, "%s%s",
                               i             ? " "
                               : has_runtime ? ", pipelines "
                                             : "pipelines ",
                               pipeline_at(file, i)->symbol->name);
    source->summary = g_strdup(summary->str);
    return true;
}

static bool plan_point(struct source *source, const char *name, uint16_t function, GError **error)
{
    const struct symbol *symbol = function_named(source, name);

    return !symbol || plan_add_point(&source->plan, SITES_ALWAYS, symbol, function, error);
}

/* A pipeline's only tail calls are to the functions that report errors. */
static bool plan_failures(struct source *source, const GArray *jumps, GError **error)
{
    for (unsigned i = 0; i < jumps->len; i++) {
        const struct exit_site *jump = &g_array_index(jumps, struct exit_site, i);
        const union cookie cookie = {.function = HALIDE_FAILURE, .condition = jump->condition};
        if (!plan_add(&source->plan, SITES_ALWAYS, jump->address, 0, cookie, error))
            return false;
    }
    return true;
}

/* Probes a function's exits and, unless `entry` is NULL, its entry. A function that cannot be
 * decoded is only reported. */
static bool plan_span(struct source *source, const struct symbol *symbol, uint16_t function,
                      uint64_t *entry, GError **error)
{
    g_auto(FunctionSites) sites = {0};

    if (!symbol)
        return true;
    if (!function_sites_find(source->file, symbol->address, symbol->size, RESULT_NEEDED, &sites) ||
        !sites.exits->len || (sites.tail_calls && function < HALIDE_PIPELINES)) {
        shortfall_add(&((struct halide_file *)source->state)->unprobed, symbol->name);
        return true;
    }
    if (entry)
        *entry = sites.entry;
    return plan_add_exits(&source->plan, &sites, function, error) &&
           plan_failures(source, sites.tail_exits, error) &&
           (!entry || plan_add(&source->plan, SITES_ALWAYS, sites.entry, 0,
                               (union cookie){.function = function, .role = SITE_ENTRY}, error));
}

static bool plan_operations(struct source *source, const struct selection *selection,
                            GError **error)
{
    struct halide_file *file = source->state;
    uint64_t entry;

    for (unsigned i = 0; i < file->pipelines->all->len; i++) {
        const struct symbol *symbol = pipeline_at(file, i)->symbol;
        if (selection_has_name(selection, symbol->name) &&
            !plan_span(source, symbol, HALIDE_PIPELINES + i, &entry, error))
            return false;
    }
    /* halide_do_par_for and halide_malloc only jump to their handlers, so they have no exits. */
    return plan_span(source, function_named(source, "halide_default_do_par_for"),
                     HALIDE_PARALLEL_LOOP, &file->loop_probe, error);
}

static bool plan_memory(struct source *source, GError **error)
{
    uint64_t entry;

    return plan_point(source, "halide_default_free", HALIDE_FREE, error) &&
           plan_span(source, function_named(source, "halide_default_malloc"), HALIDE_MALLOC, &entry,
                     error);
}

static void note_bridge(G_GNUC_UNUSED uint32_t type, const char *body, size_t size, void *found)
{
    *(bool *)found |= size == sizeof "halide" && memcmp(body, "halide", size) == 0;
}

static bool plan_steps(struct source *source, GError **error)
{
    bool bridged = false;

    notes_visit(source->file, ".note.tensortrace", "tensortrace", note_bridge, &bridged);
    if (bridged)
        return true;
    /* Halide added this function when it changed halide_trace_event_t. */
    if (function_named(source, "halide_current_thread_id")) {
        notice("%s: loads, stores and realizations are not traced: this Halide is newer than 21, "
               "and its trace events have another layout",
               source->file->path);
        return true;
    }
    return plan_span(source, function_named(source, "halide_trace_helper"), HALIDE_TRACE, NULL,
                     error) &&
           plan_point(source, "halide_trace", HALIDE_TRACE, error);
}

static bool plan(struct source *source, const struct selection *selection, GError **error)
{
    const struct tt_filter *filter = &selection->filter;
    bool steps = false;

    for (int kind = TT_KIND_LOAD; kind <= TT_KIND_REALIZATION; kind++)
        steps |= source->kinds & KIND_BIT(kind) && filter_accepts(filter, kind, TT_PIPELINE, 0, 0);
    const bool planned =
        (!filter_admits(filter, TT_KIND_ERROR, TT_PIPELINE) ||
         plan_point(source, "halide_error", HALIDE_ERROR, error)) &&
        (!filter_admits(filter, TT_KIND_MEMORY, TT_MEMORY) || plan_memory(source, error)) &&
        (!steps || plan_steps(source, error)) &&
        (!filter_admits(filter, TT_KIND_EXEC, TT_PIPELINE) ||
         plan_operations(source, selection, error));
    shortfall_report(&((struct halide_file *)source->state)->unprobed, source->file, UNKNOWN_EXITS);
    return planned;
}

static bool prepare(const struct source *source, struct map_entries *stored, GError **error)
{
    const struct halide_file *file = source->state;

    for (unsigned i = 0; i < file->pipelines->all->len; i++) {
        const uint32_t key = HALIDE_PIPELINE_KEY(source->id, HALIDE_PIPELINES + i);
        const struct tt_halide_buffers *buffers = &pipeline_at(file, i)->buffers;
        if (!map_entries_add(stored, "tt_halide_pipelines", key, buffers, sizeof *buffers, error))
            return false;
    }
    return true;
}

const struct runtime halide_runtime = {
    .name = "halide",
    .looks_for = "Halide (halide_error, or a pipeline's _argv and _metadata)",
    .probes = {.program = {"halide", halide_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .prepare = prepare,
               .free_state = free_state},
    .decode = halide_decode,
    .receive = halide_receive_step,
    .native = halide_native,
    .format = &halide_format,
};
