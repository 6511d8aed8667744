#include "runtimes/torch/sites.h"

#include "runtimes/torch/library.h"
#include "runtimes/torch/rank.h"

/* Reading the code of all operations is the longest step of attaching. */
#define SEARCH_THREADS 4

/* Getters that torch.profiler leaves out too. */
static const char *const unobserved[] = {"aten::size",     "aten::is_leaf",    "aten::output_nr",
                                         "aten::_version", "aten::is_complex", NULL};

struct search {
    const struct operation *operation; /* NULL if it is not selected */
    struct function_sites sites;
    bool found;
};

/* The operations that fall short in one way, for one line about them all. */
struct shortfall {
    unsigned count;
    const char *example;
};

static void note(struct shortfall *shortfall, const struct operation *operation)
{
    shortfall->count++;
    shortfall->example = operation->name;
}

static void report(const struct source *source, const struct shortfall *shortfall, const char *what)
{
    if (shortfall->count)
        notice("%s: %u of its operations, such as %s, are %s", source->file->path, shortfall->count,
               shortfall->example, what);
}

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
            note(&unprobed, search->operation);
        else if (!search->operation->decoded && library->file.layout.size)
            note(&undecoded, search->operation);
        function_sites_clear(&search->sites);
    }
    report(source, &unprobed, "not traced: not every way out of their code was found");
    report(source, &undecoded, "shown without tensors: no schema fits their parameters");
}

/* The closure may end by jumping to a copy of Dispatcher::callBoxed that is its own. */
static bool plan_boxed_call(struct plan *plan, const struct symbol *closure)
{
    g_auto(FunctionSites) sites = {0}, copy = {0};

    if (!function_sites_find(plan->file, closure->address, closure->size, RESULT_UNUSED, &sites))
        return false;
    if (sites.tail_calls) {
        const struct exit_site *jumps = (const void *)sites.tail_exits->data;
        for (unsigned i = 1; i < sites.tail_exits->len; i++)
            if (jumps[i].callee != jumps[0].callee)
                return false;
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
    if (library->boxed_call && !plan_boxed_call(&source->plan, library->boxed_call))
        notice("%s: boxed calls are not traced: not every way out of their code was found",
               source->file->path);
    subset_plan(source, torch_rank);
}
