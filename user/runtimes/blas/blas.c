/* The BLAS adapter: gemm and gemv in whatever file defines them, a library or a static copy. */
#include "arch/spills.h"
#include "decode/shortfall.h"
#include "decode/subset.h"
#include "runtimes/blas/call.h"
#include "runtimes/blas/native.h"

#include "blas/blas.skel.h"

#include <string.h>

#define MAX_ENTRY_POINTS 1024
#define MAX_TRAMPOLINE_BYTES 256

struct entry_point {
    struct routine routine;
    uint64_t address, size;
};

static struct entry_point *entry_point_at(const struct source *source, unsigned index)
{
    return &g_array_index((GArray *)source->state, struct entry_point, index);
}

/* ILP64 builds that keep the plain symbols say so only in the name of the file. */
static bool has_wide_integers(const struct elf_file *file)
{
    return g_regex_match_simple("(blas64|ilp64)[^/]*$", file->path, G_REGEX_RAW, 0);
}

/* This library only loads another, whose integers may have either size, and calls that. */
static bool is_dispatcher(const struct elf_file *file)
{
    return g_regex_match_simple("libmkl_rt[^/]*$", file->path, G_REGEX_RAW, 0);
}

static bool recognise(struct source *source, G_GNUC_UNUSED GError **error)
{
    g_autoptr(Symbols) symbols = symbols_find(source->file, SYMBOLS_ALL, routine_prefixes);
    g_autoptr(GHashTable) addresses = g_hash_table_new(g_int64_hash, g_int64_equal);
    GArray *found = source->state = g_array_new(false, false, sizeof(struct entry_point));
    const bool wide = symbols->all->len && has_wide_integers(source->file);
    struct shortfall excess = {0};

    for (unsigned i = 0; i < symbols->all->len; i++) {
        struct symbol *symbol = symbols->all->pdata[i];
        struct entry_point entry = {.address = symbol->address, .size = symbol->size};
        if (!symbol->is_function || !routine_parse(&entry.routine, symbol->name, wide) ||
            !g_hash_table_add(addresses, &symbol->address))
            continue;
        if (found->len < MAX_ENTRY_POINTS)
            g_array_append_val(found, entry);
        else
            shortfall_add(&excess, symbol->name);
    }
    shortfall_report(&excess, source->file, OVER_THE_LIMIT);
    source->summary = g_strdup_printf("%u gemm and gemv routines", found->len);
    source->kinds = KIND_BIT(TT_KIND_EXEC);
    return found->len;
}

/* A CBLAS routine may call its Fortran equivalent. When only the latter is selected, the CBLAS one
 * still needs a probe, so that the inner call is hidden. */
static bool is_needed(const struct selection *selection, const struct routine *routine)
{
    return selection_has_name(selection, routine->name) ||
           (routine->interface == INTERFACE_CBLAS &&
            selection_has_name(selection, routine->name + strlen("cblas_")));
}

/* False if the routine's calls will be missed. */
static bool plan_entry_point(struct source *source, uint16_t index, struct shortfall *no_scalars)
{
    struct entry_point *entry = entry_point_at(source, index);
    const bool is_dnnl = entry->routine.interface == INTERFACE_DNNL;
    g_auto(FunctionSites) sites = {0};

    if (!function_sites_find(source->file, entry->address, entry->size,
                             is_dnnl ? RESULT_NEEDED : RESULT_UNUSED, &sites))
        return false;
    /* A trampoline, as in SciPy's modules: the routine that it jumps to has its own probes. */
    if (!sites.exits->len && entry->size < MAX_TRAMPOLINE_BYTES)
        return true;
    if (is_dnnl &&
        !spills_find(source->file, entry->address, entry->routine.signature.scalar_depths))
        shortfall_add(no_scalars, entry->routine.name);
    /* These routines make tail calls only to report an error or to free memory. */
    g_array_append_vals(sites.exits, sites.tail_exits->data, sites.tail_exits->len);
    return sites.exits->len && plan_add_sites(&source->plan, &sites, index, NULL);
}

/* Lower is probed first. Complex routines matter least, then those with 64-bit integers, then
 * gemv. */
static unsigned priority(const struct source *source, uint16_t index)
{
    const struct routine *routine = &entry_point_at(source, index)->routine;
    const bool wide = routine->signature.arguments[BLAS_M].size == sizeof(int64_t);

    return 4 * routine_is_complex(routine) + 2 * wide + routine->is_gemv;
}

static bool plan(struct source *source, const struct selection *selection,
                 G_GNUC_UNUSED GError **error)
{
    const GArray *entries = source->state;
    struct shortfall unprobed = {0}, no_scalars = {0};

    if (is_dispatcher(source->file) ||
        !filter_admits(&selection->filter, TT_KIND_EXEC, BLAS_COMPONENTS))
        return true;
    for (unsigned i = 0; i < entries->len; i++) {
        const struct routine *routine = &entry_point_at(source, i)->routine;
        if (is_needed(selection, routine) && !plan_entry_point(source, i, &no_scalars))
            shortfall_add(&unprobed, routine->name);
    }
    shortfall_report(&unprobed, source->file, UNKNOWN_EXITS);
    shortfall_report(&no_scalars, source->file,
                     "shown without alpha and beta: cannot find where they are kept");
    subset_plan(source, priority);
    return true;
}

static bool prepare(const struct source *source, struct map_entries *stored, GError **error)
{
    const GArray *entries = source->state;

    for (unsigned i = 0; i < entries->len; i++) {
        const struct routine *routine = &entry_point_at(source, i)->routine;
        if (!map_entries_add(stored, "tt_blas_routines", blas_signature_key(source->id, i),
                             &routine->signature, sizeof routine->signature, error))
            return false;
    }
    return true;
}

static void add_outcome(struct event *event, const struct envelope *envelope, const float *scalars)
{
    if ((uint32_t)envelope->call.result)
        event->status = STATUS_FAILED;
    if (envelope->size == 2 * sizeof *scalars) {
        event_add_float(event, "alpha", scalars[0])->lengthy = scalars[0] == 1;
        event_add_float(event, "beta", scalars[1])->lengthy = scalars[1] == 0;
    }
}

static void decode(struct source *source, const struct envelope *envelope, const void *payload,
                   struct event *event)
{
    const struct routine *routine = &entry_point_at(source, envelope->function)->routine;

    if (envelope->type == RECORD_OPEN) {
        event->kind = TT_KIND_EXEC;
        event->components = BLAS_COMPONENTS;
        event->engine = "cpu";
        event->name = routine->name;
        call_describe(event, routine, payload, envelope->size / sizeof(struct blas_problem));
    } else if (routine->interface == INTERFACE_DNNL) {
        add_outcome(event, envelope, payload);
    }
}

static char *name_operation(G_GNUC_UNUSED const struct elf_file *file, G_GNUC_UNUSED void **memo,
                            const char *symbol, uint64_t *components)
{
    struct routine routine;

    *components = BLAS_COMPONENTS;
    return routine_parse(&routine, symbol, false) ? g_strdup(routine.name) : NULL;
}

static const struct runtime_frames frames = {
    (const struct frame_pattern[]){{FRAME_OPERATION, "^\\w*gem[mv]\\w*$", "\\0"},
                                   {FRAME_POOL_THREAD, "^blas_thread_server$", ""},
                                   {FRAME_POOL_WAIT, "^exec_blas_async_wait$", ""},
                                   {0}},
    name_operation, .is_probed_by_name = true};

const struct runtime blas_runtime = {
    .name = "blas",
    .looks_for = "BLAS (gemm, gemv)",
    .probes = {.program = {"blas", blas_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .prepare = prepare,
               .free_state = (GDestroyNotify)g_array_unref},
    .decode = decode,
    .native = blas_native,
    .frames = &frames,
    .is_kernel_library = true,
};
