/* torch.compile in stock PyTorch. Dynamo runs a compiled function as a region, whose code calls
 * ATen's operations and the kernels that Inductor generated. Each kernel is a Python module of its
 * own. bpf/inductor/inductor.bpf.c tells how a compile is seen. */
#include "runtimes/inductor/cache.h"
#include "runtimes/inductor/library.h"
#include "runtimes/torch/library.h"

#include "inductor/inductor.skel.h"

#include <bpf/bpf.h>

#define KERNEL_MODULE "PyInit_kernel"
#define KERNEL_OF_ARRAY "_ZL9kernel_pyP7_objectPKS0_l"
#define KERNEL_OF_TUPLE "_ZL9kernel_pyP7_objectS0_"
#define REGION "dynamo_eval_custom_code"
#define NEW_FRAME "THPPyInterpreterFrame_New"
#define GUARDS "_ZN5torch6dynamo12_GLOBAL__N_116RootGuardManager22check_verbose_nopybindEP7_object"
#define NEW_CACHE_ENTRY "_ZN10CacheEntryC1ERKN8pybind116handleEP7_object"
#define COUNTER "_ZN3c107monitor17WaitCounterHandle"
#define NEW_COUNTER COUNTER "C1ESt17basic_string_viewIcSt11char_traitsIcEE"
#define COUNTER_STOP COUNTER "4stop"

static const struct symbol *symbol_starting(const struct symbols *symbols, const char *start)
{
    for (unsigned i = 0; i < symbols->all->len; i++) {
        const struct symbol *symbol = symbols->all->pdata[i];
        if (g_str_has_prefix(symbol->name, start) && !strchr(symbol->name, '.'))
            return symbol;
    }
    return NULL;
}

/* The function through which Python calls a generated kernel; NULL in any other file. */
static const struct symbol *binding_of(const struct symbols *symbols)
{
    if (!symbols_get(symbols, KERNEL_MODULE))
        return NULL;
    return symbols_get(symbols, KERNEL_OF_ARRAY) ?: symbols_get(symbols, KERNEL_OF_TUPLE);
}

static bool has_counters(const struct symbols *symbols)
{
    return symbols_get(symbols, NEW_COUNTER) && symbol_starting(symbols, COUNTER_STOP);
}

static struct symbols *find_symbols(const struct elf_file *file)
{
    return symbols_find(file, SYMBOLS_ALL,
                        (const char *[]){KERNEL_MODULE, KERNEL_OF_ARRAY, KERNEL_OF_TUPLE, REGION,
                                         NEW_FRAME, GUARDS, NEW_CACHE_ENTRY, COUNTER, NULL});
}

static bool recognise(struct source *source, G_GNUC_UNUSED GError **error)
{
    struct inductor_library *library = source->state = g_new0(struct inductor_library, 1);
    const struct symbols *symbols = library->symbols = find_symbols(source->file);
    const bool has_dynamo = symbols_get(symbols, NEW_FRAME);

    if (binding_of(symbols)) {
        library->kernel_name = inductor_cache_look_up(source->file, library->kernel.uses);
        library->kernel.takes_tuple = symbols_get(symbols, KERNEL_OF_TUPLE);
        source->summary = g_strdup(library->kernel_name);
        source->kinds = KIND_BIT(TT_KIND_EXEC);
    } else if (has_dynamo || has_counters(symbols)) {
        library->lacks_regions = has_dynamo && !symbols_get(symbols, REGION);
        source->summary = g_strdup(symbols_get(symbols, REGION) ? "compiles, regions" : "compiles");
        source->kinds = KIND_BIT(TT_KIND_COMPILE);
        source->may_be_unused = true;
        source->serves = "torch";
    }
    return source->kinds;
}

/* Compiles are rare and long, so their probes stay in between windows. */
static bool plan_step_of_compile(struct plan *plan, const struct symbol *symbol,
                                 enum inductor_site site, GError **error)
{
    if (!symbol)
        return true;
    if (site == INDUCTOR_NEW_COUNTER || site == INDUCTOR_GUARDS)
        return plan_add_span_to(plan, SITES_ACROSS_WINDOWS, symbol, site, RESULT_UNUSED, error);
    return plan_add_point(plan, SITES_ACROSS_WINDOWS, symbol, site, error);
}

static bool plan_compiles(struct plan *plan, const struct symbols *symbols, GError **error)
{
    /* From the last step to the first, so that no compile begins whose end would be missed. */
    const struct {
        enum inductor_site site;
        const struct symbol *symbol;
    } steps[] = {{INDUCTOR_NEW_CACHE_ENTRY, symbols_get(symbols, NEW_CACHE_ENTRY)},
                 {INDUCTOR_COUNTER_STOP, symbol_starting(symbols, COUNTER_STOP)},
                 {INDUCTOR_GUARDS, symbols_get(symbols, GUARDS)},
                 {INDUCTOR_NEW_COUNTER, symbols_get(symbols, NEW_COUNTER)},
                 {INDUCTOR_NEW_FRAME, symbols_get(symbols, NEW_FRAME)}};

    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        if (!plan_step_of_compile(plan, steps[i].symbol, steps[i].site, error))
            return false;
    return true;
}

static bool plan(struct source *source, const struct selection *selection, GError **error)
{
    const struct inductor_library *library = source->state;
    const struct symbol *region = symbols_get(library->symbols, REGION);
    const struct tt_filter *filter = &selection->filter;

    if (library->kernel_name)
        return !selection_wants(selection, TT_KIND_EXEC, TT_KERNEL, library->kernel_name) ||
               plan_add_span(&source->plan, binding_of(library->symbols), INDUCTOR_KERNEL,
                             RESULT_UNUSED, error);
    if (region && source_is_selected(source, selection) &&
        filter_admits(filter, TT_KIND_EXEC, TT_GRAPH) &&
        !plan_add_span(&source->plan, region, INDUCTOR_REGION, RESULT_UNUSED, error))
        return false;
    if (filter->kinds & KIND_BIT(TT_KIND_COMPILE) && symbols_get(library->symbols, NEW_FRAME) &&
        !(symbols_get(library->symbols, NEW_CACHE_ENTRY) && symbols_get(library->symbols, GUARDS)))
        notice_once("%s: recompiles are not told from compiles, and some of both may be missing: "
                    "it has no symbols for Dynamo's cache and guards",
                    source->file->path);
    /* Whether or not compiles are shown, they tell which operations do no work. */
    return !(filter->kinds & (KIND_BIT(TT_KIND_COMPILE) | KIND_BIT(TT_KIND_EXEC))) ||
           plan_compiles(&source->plan, library->symbols, error);
}

static bool prepare(const struct source *source, struct map_entries *stored, GError **error)
{
    const struct inductor_library *library = source->state;

    return !library->kernel_name ||
           map_entries_add(stored, "tt_inductor_kernels", source->id, &library->kernel,
                           sizeof library->kernel, error);
}

void inductor_mention_regions(const struct source *source)
{
    if (((const struct inductor_library *)source->state)->lacks_regions)
        notice_once("%s: compiled regions are not traced: it has no " REGION, source->file->path);
}

static void introduce(const struct source *source, const GPtrArray *neighbours,
                      struct programs *programs, pid_t pid)
{
    const bool is_kernel = ((const struct inductor_library *)source->state)->kernel_name;
    struct tt_inductor_process process = {0};

    for (unsigned i = 0; i < neighbours->len; i++) {
        const struct source *other = neighbours->pdata[i];
        const struct torch_layout *tensors = torch_layout_of(other);
        if (other->python)
            process.python = *other->python;
        if (tensors)
            process.tensors = *tensors;
        if (is_kernel && other->runtime == source->runtime)
            inductor_mention_regions(other);
    }
    if (is_kernel && !process.python.object_size)
        notice_once("generated kernels are shown without tensors: this Python cannot be read");
    bpf_map_update_elem(programs_map_fd(programs, "tt_inductor_pids"), &pid, &process, BPF_ANY);
}

static void free_state(void *state)
{
    struct inductor_library *library = state;

    symbols_free(library->symbols);
    g_free(library->kernel_name);
    g_free(library);
}

/* Any library may have a function named `kernel`. The memo is empty for those. */
static char *name_operation(const struct elf_file *file, void **memo,
                            G_GNUC_UNUSED const char *text, uint64_t *components)
{
    if (!*memo) {
        g_autoptr(Symbols) symbols = find_symbols(file);
        *memo = binding_of(symbols) ? inductor_cache_look_up(file, NULL) : g_strdup("");
    }
    *components = TT_KERNEL;
    return *(char *)*memo ? g_strdup(*memo) : NULL;
}

static const struct frame_pattern patterns[] = {{FRAME_OPERATION, "^kernel(_py)?($|[. ])", ""},
                                                {0}};

const struct runtime inductor_runtime = {
    .name = "inductor",
    .probes = {.program = {"inductor", inductor_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .prepare = prepare,
               .introduce = introduce,
               .free_state = free_state},
    .decode = inductor_decode,
    .frames = &(const struct runtime_frames){patterns, name_operation, .free_memo = g_free},
};
