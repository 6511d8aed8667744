/* NCCL's public functions, in its library or in a static copy. They only queue work for a GPU, so
 * their events have no SEQ_KEY, which would have their durations taken for waiting. */
#include "arch/evaluator.h"
#include "decode/runtime.h"
#include "decode/shortfall.h"
#include "runtimes/nccl/calls.h"
#include "runtimes/nccl/functions.h"
#include "runtimes/nccl/layout.h"

#include "nccl/nccl.skel.h"

struct nccl {
    struct symbols *symbols;
    struct tt_nccl_layout layout;
    bool warned;
};

static void free_state(void *state)
{
    struct nccl *nccl = state;

    symbols_free(nccl->symbols);
    g_free(nccl);
}

static char *version_of(const struct elf_file *file, uint64_t get_version)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(file);
    struct evaluation run = {.arguments = {SCRATCH(0)}};

    if (!evaluate(evaluator, get_version, &run) || (uint32_t)run.result)
        return NULL;
    /* As nccl.h's NCCL_VERSION(), which has two digits for the minor number from 2.9. */
    const uint32_t code = run.scratch[0], major = code < 10000 ? 1000 : 10000;
    return g_strdup_printf("%u.%u.%u", code / major, code % major / 100, code % 100);
}

static bool recognise(struct source *source, G_GNUC_UNUSED GError **error)
{
    g_autoptr(Symbols) symbols =
        symbols_find(source->file, SYMBOLS_ALL, (const char *[]){"nccl", NULL});

    if (!symbols_function(symbols, "ncclAllReduce"))
        return false;
    source->version = version_of(source->file, symbols_function(symbols, "ncclGetVersion"));
    if (!source->version)
        return false; /* a stub, which only passes calls on to the library */
    source->state =
        g_memdup2(&(struct nccl){.symbols = g_steal_pointer(&symbols)}, sizeof(struct nccl));
    source->summary = g_strdup("collectives, sends and receives");
    source->kinds = KIND_BIT(TT_KIND_EXEC);
    /* PyTorch's wheels load it in every job. Only NVIDIA's library has this section: others with
     * the same functions use other drivers. */
    source->may_be_unused = true;
    source->needs_gpu_driver = elf_section_named(source->file, ".nv_fatbin");
    return true;
}

/* Probes a function, and its form that takes a configuration as one more argument. */
static void plan_function(struct source *source, unsigned row, struct shortfall *unprobed)
{
    static const char *const endings[] = {"", "Config"};
    const struct nccl_function *function = &nccl_functions[row];
    const struct nccl *nccl = source->state;

    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *name =
            g_strconcat(function->symbol ? function->symbol : function->name, endings[i], NULL);
        const struct symbol *symbol = symbols_get(nccl->symbols, name);

        if (symbol &&
            !plan_add_span(&source->plan, symbol, NCCL_FUNCTION(row, function->communicator),
                           RESULT_NEEDED, NULL))
            shortfall_add(unprobed, name);
    }
}

static bool plan(struct source *source, const struct selection *selection,
                 G_GNUC_UNUSED GError **error)
{
    struct nccl *nccl = source->state;
    struct shortfall unprobed = {0};

    if (!filter_admits(&selection->filter, TT_KIND_EXEC, TT_COLLECTIVE))
        return true;
    for (unsigned row = 0; nccl_functions[row].name; row++)
        if (selection_has_name(selection, nccl_functions[row].name))
            plan_function(source, row, &unprobed);
    shortfall_report(&unprobed, source->file, UNKNOWN_EXITS);
    if (source->plan.sites[SITES_ALWAYS]->len)
        nccl->layout = nccl_learn_layout(source->file, nccl->symbols);
    return true;
}

static bool prepare(const struct source *source, struct map_entries *stored, GError **error)
{
    const struct nccl *nccl = source->state;

    return map_entries_add(stored, "tt_nccl_files", source->id, &nccl->layout, sizeof nccl->layout,
                           error);
}

/* Waits for the first call, since a job may never make one. */
static void warn_once(const struct elf_file *file, struct nccl *nccl)
{
    if (nccl->layout.hash || nccl->warned)
        return;
    notice("%s: NCCL's calls lack %s: cannot find where this build keeps %s", file->path,
           nccl->layout.rank ? GROUP_KEY : GROUP_KEY ", " GROUP_SIZE_KEY " and " GROUP_RANK_KEY,
           nccl->layout.rank ? "a communicator's hash" : "them");
    nccl->warned = true;
}

static void decode(struct source *source, const struct envelope *envelope, const void *payload,
                   struct event *event)
{
    warn_once(source->file, source->state);
    nccl_decode_call(envelope, payload, event);
}

const struct runtime nccl_runtime = {
    .name = "nccl",
    .looks_for = "NCCL (ncclAllReduce, beside CUDA's driver)",
    .probes = {.program = {"nccl", nccl_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .prepare = prepare,
               .free_state = free_state},
    .decode = decode,
};
