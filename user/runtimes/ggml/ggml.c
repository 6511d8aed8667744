/* The ggml adapter. A file may hold any of three parts: the base, with the scheduler and the names
 * of operations; the CPU back end; and other back ends. A static build has them all. */
#include "decode/runtime.h"
#include "decode/shortfall.h"
#include "runtimes/ggml/node.h"
#include "runtimes/ggml/operations.h"

#include "ggml/ggml.skel.h"

#include <string.h>

#define SCHEDULE "ggml_backend_sched_graph_compute_async"
#define CPU_GRAPH "ggml_graph_compute"
#define NODE_HOOK "ggml_cpu_extra_compute_forward"
#define SPLIT_ENDING "_graph_computeP12ggml_backendP11ggml_cgraph"
#define MAX_BACK_ENDS 32
#define STRIPPED \
    "a ggml back end is stripped, so its splits and nodes are not shown; use a build that keeps " \
    "its symbols"

struct parts {
    struct symbols *symbols, *splits;
    struct numbering *numbering; /* NULL without a usable base */
    bool is_base;
};

static void parts_free(void *pointer)
{
    struct parts *parts = pointer;

    symbols_free(parts->symbols);
    symbols_free(parts->splits);
    g_clear_pointer(&parts->numbering, numbering_free);
    g_free(parts);
}

/* The name in ggml_backend_NAME_graph_compute; NULL for the CPU and for one that only delegates. */
static char *back_end_of(const struct symbol *split)
{
    const char *start = strstr(split->name, "ggml_backend_");
    const char *end = split->name + strlen(split->name) - strlen(SPLIT_ENDING);

    if (!split->is_function || !start || (start += strlen("ggml_backend_")) >= end)
        return NULL;
    g_autofree char *name = g_strndup(start, end - start);
    if (strcmp(name, "cpu") == 0 || strcmp(name, "meta") == 0)
        return NULL;
    return g_strdup(strcmp(name, "vk") == 0 ? "vulkan" : name);
}

static char *summarise(const struct parts *parts)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, g_free, true);

    if (parts->is_base)
        g_ptr_array_add(names, g_strdup("scheduler"));
    if (symbols_get(parts->symbols, CPU_GRAPH))
        g_ptr_array_add(names, g_strdup("cpu back end"));
    for (unsigned i = 0; i < MIN(parts->splits->all->len, MAX_BACK_ENDS); i++) {
        g_autofree char *name = back_end_of(parts->splits->all->pdata[i]);
        if (name)
            g_ptr_array_add(names, g_strconcat(name, " back end", NULL));
    }
    return names->len ? g_strjoinv(", ", (char **)names->pdata) : NULL;
}

/* Whether it holds a back end other than the CPU's, but no symbol for any back end's splits. */
static bool has_stripped_back_end(const struct parts *parts)
{
    static const char *const others[] = {"ggml_backend_cpu_reg", "ggml_backend_dev_backend_reg",
                                         NULL};

    for (unsigned i = 0; i < parts->symbols->all->len && !parts->splits->all->len; i++) {
        const char *name = ((struct symbol *)parts->symbols->all->pdata[i])->name;
        if (g_pattern_match_simple("ggml_backend_*_reg", name) && !g_strv_contains(others, name))
            return true;
    }
    return false;
}

static bool recognise(struct source *source, GError **error)
{
    struct parts *parts = source->state = g_new0(struct parts, 1);
    g_autoptr(GError) reason = NULL;

    parts->symbols = symbols_find(source->file, SYMBOLS_ALL, (const char *[]){"ggml_", NULL});
    parts->splits = symbols_find_ending(source->file, SYMBOLS_ALL, SPLIT_ENDING);
    parts->is_base = symbols_get(parts->symbols, "ggml_init");
    source->summary = summarise(parts);
    source->kinds = KIND_BIT(TT_KIND_EXEC);
    if (!source->summary && has_stripped_back_end(parts))
        return fail(error, STRIPPED);
    if (parts->is_base)
        parts->numbering = numbering_learn(source->file, parts->symbols, &reason);
    if (reason)
        notice("%s: ggml's graphs are shown without their nodes: %s", source->file->path,
               reason->message);
    source->version = parts->numbering ? g_strdup(parts->numbering->version) : NULL;
    return source->summary;
}

/* A function that cannot be probed is only reported: the other spans are still useful. */
static void plan_graph(struct source *source, const struct symbol *symbol, uint16_t function,
                       struct shortfall *unprobed)
{
    if (symbol && !plan_add_span(&source->plan, symbol, function, RESULT_NEEDED, NULL))
        shortfall_add(unprobed, symbol->name);
}

static void plan_graphs(struct source *source)
{
    const struct parts *parts = source->state;
    struct shortfall unprobed = {0}, excess = {0};

    plan_graph(source, symbols_get(parts->symbols, SCHEDULE), GGML_SCHEDULE, &unprobed);
    plan_graph(source, symbols_get(parts->symbols, CPU_GRAPH), GGML_CPU_GRAPH, &unprobed);
    for (unsigned i = 0; i < parts->splits->all->len; i++) {
        const struct symbol *split = parts->splits->all->pdata[i];
        g_autofree char *name = back_end_of(split);
        if (!name)
            continue;
        if (i < MAX_BACK_ENDS && GGML_SPLIT + g_quark_from_string(name) <= UINT16_MAX)
            plan_graph(source, split, GGML_SPLIT + g_quark_from_string(name), &unprobed);
        else
            shortfall_add(&excess, split->name);
    }
    shortfall_report(&unprobed, source->file, UNKNOWN_EXITS);
    shortfall_report(&excess, source->file, OVER_THE_LIMIT);
    if (has_stripped_back_end(parts))
        notice("%s: " STRIPPED, source->file->path);
}

static bool plan_hook(struct source *source, const char *name, uint16_t function, GError **error)
{
    const struct parts *parts = source->state;
    const struct symbol *symbol = symbols_get(parts->symbols, name);

    return !symbol || plan_add_point(&source->plan, SITES_ALWAYS, symbol, function, error);
}

static bool plan(struct source *source, const struct selection *selection, GError **error)
{
    const struct parts *parts = source->state;
    const struct symbol *cpu_graph = symbols_get(parts->symbols, CPU_GRAPH);
    const bool wants_nodes = operations_any_admitted(&selection->filter);

    if (!wants_nodes && !filter_admits(&selection->filter, TT_KIND_EXEC, TT_GRAPH))
        return true;
    plan_graphs(source);
    if (!wants_nodes)
        return true;
    if (cpu_graph && !symbols_get(parts->symbols, NODE_HOOK))
        notice("%s: ggml's graphs are shown without their nodes: it has no " NODE_HOOK,
               source->file->path);
    /* ggml_graph_compute() calls the first of these, and a split starts in the second. */
    return plan_hook(source, "ggml_init", GGML_ANNOUNCE, error) &&
           plan_hook(source, "ggml_backend_graph_compute_async", GGML_ANNOUNCE, error) &&
           plan_hook(source, NODE_HOOK, GGML_NODE, error) &&
           plan_hook(source, "ggml_compute_forward_rms_norm_mul_fused", GGML_FUSED_NODE, error);
}

static bool prepare(const struct source *source, struct map_entries *stored, GError **error)
{
    const struct parts *parts = source->state;

    return !parts->numbering ||
           map_entries_add(stored, "tt_ggml_dialects", source->id, &parts->numbering->for_kernel,
                           sizeof parts->numbering->for_kernel, error);
}

static const char *device_of(const char *engine)
{
    return strcmp(engine, "blas") == 0 || strcmp(engine, "zendnn") == 0 ? "cpu" : engine;
}

static void decode(struct source *source, const struct envelope *envelope, const void *payload,
                   struct event *event)
{
    const struct parts *parts = source->state;
    const bool is_split = envelope->function >= GGML_SPLIT;

    if (envelope->type == RECORD_CLOSE) {
        if (event->tensor_count)
            event->tensors[event->tensor_count - 1].slot = envelope->call.result;
        else if (envelope->call.result)
            event->status = STATUS_FAILED;
        return;
    }
    event->kind = TT_KIND_EXEC;
    event->engine = is_split ? g_quark_to_string(envelope->function - GGML_SPLIT) : "cpu";
    if (envelope->type == RECORD_POINT || envelope->function == GGML_NODE ||
        envelope->function == GGML_FUSED_NODE) {
        node_describe(event, parts->numbering, envelope, payload, device_of(event->engine));
        return;
    }
    event->components = TT_GRAPH;
    event->name = is_split ? "split" : "graph";
    event_add_int(event, "nodes", *(const int32_t *)payload);
}

static char *name_operation(G_GNUC_UNUSED const struct elf_file *file, G_GNUC_UNUSED void **memo,
                            const char *name, uint64_t *components)
{
    *components = operation_components(name);
    return g_strdup(name);
}

/* An operation's function may only jump to a variant for one type. */
static const struct runtime_frames frames = {
    (const struct frame_pattern[]){
        {FRAME_OPERATION,
         "\\b(?:ggml_compute_|ggml::cpu::.*::)forward_(\\w+?)"
         "(?:_(?:f32|b?f16|q|bytes|one_chunk|tiled|mul_fused))*(?:<>)?$",
         "\\U\\1"},
        {FRAME_GRAPH, "^ggml_(backend_(sched_)?)?graph_compute", "graph"},
        {FRAME_POOL_THREAD, "^ggml_graph_compute_secondary_thread$", ""},
        {FRAME_POOL_WAIT, "^ggml_barrier$", ""},
        {0}},
    .name_operation = name_operation};

const struct runtime ggml_runtime = {
    .name = "ggml",
    .looks_for = "ggml (" CPU_GRAPH ")",
    .probes = {.program = {"ggml", ggml_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .prepare = prepare,
               .free_state = parts_free},
    .decode = decode,
    .frames = &frames,
};
