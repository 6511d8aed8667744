#include "runtimes/torch/sites.h"

#include "decode/shortfall.h"
#include "runtimes/torch/library.h"
#include "runtimes/torch/priority.h"

/* Reading the code of all operations is the slowest part of attaching. */
#define SEARCH_THREADS 4

/* Getters that torch.profiler leaves out too. */
static const char *const unobserved[] = {"aten::size",     "aten::is_leaf",    "aten::output_nr",
                                         "aten::_version", "aten::is_complex", NULL};

struct search {
    const struct operation *operation; /* NULL if it is not selected */
    struct function_sites sites;
    bool found;
};

/* An operation's kernel is called through a pointer, so a direct tail call is a destructor's. */
static void find_sites(void *task, void *file)
{
    struct search *search = task;
    struct function_sites *sites = &search->sites;
    const struct symbol *symbol = search->operation->function;

    if (!function_sites_find(file, symbol->address, symbol->size, RESULT_UNUSED, sites))
        return;
    for (unsigned i = 0; i < sites->tail_exits->len; i++)
        if (!g_array_index(sites->tail_exits, struct exit_site, i).callee)
            return;
    g_array_append_vals(sites->exits, sites->tail_exits->data, sites->tail_exits->len);
    search->found = sites->exits->len;
}

/* One for each operation. */
static struct search *search_selected(const struct source *source,
                                      const struct selection *selection)
{
    const struct operations *operations = ((const struct library *)source->state)->operations;
    struct search *searches = g_new0(struct search, operations->all->len);
    GThreadPool *pool =
        g_thread_pool_new(find_sites, (void *)source->file, SEARCH_THREADS, false, NULL);

    for (unsigned i = 0; i < operations->all->len; i++) {
        const struct operation *operation = operation_at(operations, i);
        if (g_strv_contains(unobserved, operation->name) ||
            !selection_wants(selection, TT_KIND_EXEC, operation->signature.operands.components,
                             operation->name))
            continue;
        searches[i].operation = operation;
        g_thread_pool_push(pool, &searches[i], NULL);
    }
    g_thread_pool_free(pool, false, true);
    return searches;
}

static void plan_unboxed_calls(struct source *source, const struct selection *selection)
{
    const struct library *library = source->state;
    g_autofree struct search *searches = search_selected(source, selection);
    struct shortfall unprobed = {0}, undecoded = {0};

    for (unsigned i = 0; i < library->operations->all->len; i++) {
        struct search *search = &searches[i];
        if (!search->operation)
            continue;
        if (!search->found ||
            !plan_add_sites(&source->plan, &search->sites, TORCH_OPERATIONS + i, NULL))
            shortfall_add(&unprobed, search->operation->name);
        else if (!search->operation->decoded && library->file.layout.size)
            shortfall_add(&undecoded, search->operation->name);
        function_sites_clear(&search->sites);
    }
    shortfall_report(&unprobed, source->file, UNKNOWN_EXITS);
    shortfall_report(&undecoded, source->file, "shown without tensors: no schema fits");
}

/* The closure may end by jumping to Dispatcher::callBoxed: to a copy that is its own, or through
 * the PLT to whichever file's copy the dynamic linker chose. */
static bool plan_closure(struct plan *plan, const struct symbol *closure)
{
    g_auto(FunctionSites) sites = {0}, copy = {0};

    if (!function_sites_find(plan->file, closure->address, closure->size, RESULT_UNUSED, &sites))
        return false;
    if (sites.tail_calls) {
        const struct exit_site *jumps = (const void *)sites.tail_exits->data;
        for (unsigned i = 1; i < sites.tail_exits->len; i++)
            if (jumps[i].callee != jumps[0].callee)
                return false;
        g_autofree char *imported = plt_stub_name(plan->file, jumps[0].callee);
        if (g_strcmp0(imported, CALL_BOXED) == 0)
            return plan_add_sites(plan, &sites, TORCH_BOXED, NULL);
        if (!function_sites_find(plan->file, jumps[0].callee, 0, RESULT_UNUSED, &copy) ||
            copy.tail_calls)
            return false;
        g_array_append_vals(sites.exits, copy.exits->data, copy.exits->len);
    }
    return sites.exits->len && plan_add_sites(plan, &sites, TORCH_BOXED, NULL);
}

void torch_plan_operations(struct source *source, const struct selection *selection)
{
    const struct library *library = source->state;

    plan_unboxed_calls(source, selection);
    if (!library->closure || !plan_closure(&source->plan, library->closure))
        notice_once("%s: boxed calls (TorchScript, torch.ops, quantized layers) are %s",
                    source->file->path,
                    library->closure ? UNKNOWN_EXITS : "not traced: it has no symbol for them");
    if (library->file.layout.size && !library->file.layout.storage)
        notice_once(
            "%s: the contents of tensors, and some lists of them, are not shown: data_ptr does "
            "not show where a tensor's storage is",
            source->file->path);
    subset_plan(source, torch_priority);
}

/* This group of sites is attached before any closure's, so the end of every traced boxed call is
 * seen. */
void torch_plan_boxed_returns(struct source *source)
{
    const struct symbol *copy = ((const struct library *)source->state)->call_boxed;
    const union cookie cookie = {.function = TORCH_BOXED_RETURN, .role = SITE_EXIT};
    g_auto(FunctionSites) sites = {0};
    bool whole = function_sites_find(source->file, copy->address, copy->size, STACK_POINTER_NEEDED,
                                     &sites) &&
                 !sites.tail_calls;

    for (unsigned i = 0; i < sites.exits->len; i++)
        whole &= plan_add(&source->plan, SITES_BESIDE_ADAPTERS,
                          g_array_index(sites.exits, struct exit_site, i).address, 0, cookie, NULL);
    if (!whole)
        notice_once(
            "%s: boxed calls that end here may show as failed: cannot find every way out of "
            "Dispatcher::callBoxed",
            source->file->path);
}
