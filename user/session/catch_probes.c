/* Probes the start of C++ catch blocks, to close the adapters' spans that an exception has
 * unwound. */
#include "session/own_probes.h"

#include "tracer/catch.skel.h"

static bool recognise(struct source *source, G_GNUC_UNUSED GError **error)
{
    source->state = symbol_find(source->file, SYMBOLS_ALL, "__cxa_begin_catch");
    return source->state;
}

static bool plan(struct source *source, G_GNUC_UNUSED const struct selection *selection,
                 GError **error)
{
    return plan_add_point(&source->plan, SITES_BESIDE_ADAPTERS, source->state, 0, error);
}

const struct probe_set catch_probes = {
    .program = {"catch", catch_bpf__elf_bytes},
    .recognise = recognise,
    .plan = plan,
    .free_state = g_free,
};
