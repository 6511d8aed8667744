/* Finds the function that a dynamic linker calls, for debuggers, around each change to the set of
 * libraries. glibc and musl give it the same name. */
#include "runtimes/runtime.h"

#include "linker.skel.h"

static bool recognise(struct source *source, G_GNUC_UNUSED GError **error)
{
    source->state = symbol_find(source->file, SYMBOLS_EXPORTED, "_dl_debug_state");
    return source->state;
}

static bool plan(struct source *source, G_GNUC_UNUSED const struct selection *selection,
                 GError **error)
{
    return plan_add_point(&source->plan, SITES_ALWAYS, source->state, 0, error);
}

const struct runtime linker_runtime = {
    .name = "linker",
    .role = ROLE_SUPPORT,
    .bytecode = linker_bpf__elf_bytes,
    .recognise = recognise,
    .plan = plan,
    .free_state = g_free,
};
