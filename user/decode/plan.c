#include "decode/plan.h"

#include "arch/instruction.h"

#include <inttypes.h>

void plan_init(struct plan *plan, const struct elf_file *file)
{
    plan->file = file;
    for (int group = 0; group < SITE_GROUP_COUNT; group++)
        plan->sites[group] = g_array_new(false, false, sizeof(struct site));
}

void plan_clear(struct plan *plan)
{
    for (int group = 0; group < SITE_GROUP_COUNT; group++)
        g_array_unref(plan->sites[group]);
}

bool plan_add(struct plan *plan, enum site_group group, uint64_t address, uint64_t semaphore,
              union cookie cookie, GError **error)
{
    /* A site with a semaphore is a nop, and one with a condition is a jump. The kernel emulates
     * both. */
    if (!semaphore && !cookie.condition && !instruction_is_emulated(plan->file, address))
        cookie.trap = TRAP_STEPPED;
    const struct site site = {elf_offset_of(plan->file, address, PF_X),
                              semaphore ? elf_offset_of(plan->file, semaphore, PF_W) : 0, cookie};

    if (!site.offset)
        return fail(error, "the probe at %#" PRIx64 " is outside the code", address);
    if (semaphore && (!site.semaphore || site.semaphore % sizeof(uint16_t)))
        return fail(error, "the semaphore at %#" PRIx64 " is outside the data", semaphore);
    g_array_append_val(plan->sites[group], site);
    return true;
}

static bool find_sites(const struct plan *plan, const struct symbol *symbol, enum result_need need,
                       struct function_sites *sites, GError **error)
{
    return function_sites_find(plan->file, symbol->address, symbol->size, need, sites) ||
           fail(error, "cannot decode the machine code of %s", symbol->name);
}

bool plan_add_point(struct plan *plan, enum site_group group, const struct symbol *symbol,
                    uint16_t function, GError **error)
{
    g_auto(FunctionSites) sites = {0};

    /* The first instruction can always be probed, at the cost of a single-step. */
    if (!find_sites(plan, symbol, RESULT_UNUSED, &sites, NULL))
        sites.entry = symbol->address;
    return plan_add(plan, group, sites.entry, 0,
                    (union cookie){.function = function, .role = SITE_POINT}, error);
}

static bool add_exits(struct plan *plan, enum site_group group, const struct function_sites *sites,
                      uint16_t function, GError **error)
{
    for (unsigned i = 0; i < sites->exits->len; i++) {
        const struct exit_site *exit = &g_array_index(sites->exits, struct exit_site, i);
        const union cookie cookie = {.function = function,
                                     .role = SITE_EXIT,
                                     .condition = exit->condition,
                                     .result = exit->result};
        if (!plan_add(plan, group, exit->address, 0, cookie, error))
            return false;
    }
    return true;
}

static bool add_sites(struct plan *plan, enum site_group group, const struct function_sites *sites,
                      uint16_t function, GError **error)
{
    return add_exits(plan, group, sites, function, error) &&
           plan_add(plan, group, sites->entry, 0,
                    (union cookie){.function = function, .role = SITE_ENTRY}, error);
}

bool plan_add_exits(struct plan *plan, const struct function_sites *sites, uint16_t function,
                    GError **error)
{
    return add_exits(plan, SITES_ALWAYS, sites, function, error);
}

bool plan_add_sites(struct plan *plan, const struct function_sites *sites, uint16_t function,
                    GError **error)
{
    return add_sites(plan, SITES_ALWAYS, sites, function, error);
}

bool plan_add_span_to(struct plan *plan, enum site_group group, const struct symbol *symbol,
                      uint16_t function, enum result_need need, GError **error)
{
    g_auto(FunctionSites) sites = {0};

    if (!find_sites(plan, symbol, need, &sites, error))
        return false;
    if (sites.tail_calls || !sites.exits->len)
        return fail(error, "cannot find every way out of %s", symbol->name);
    return add_sites(plan, group, &sites, function, error);
}

bool plan_add_span(struct plan *plan, const struct symbol *symbol, uint16_t function,
                   enum result_need need, GError **error)
{
    return plan_add_span_to(plan, SITES_ALWAYS, symbol, function, need, error);
}
