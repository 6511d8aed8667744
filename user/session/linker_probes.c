/* Finds the places at which a process is about to get new code: in the dynamic linker, and for a
 * command also in the C library.
 *
 * The linker calls _dl_debug_state() around each change to the set of libraries. A debugger keeps
 * its own breakpoint in that function, and two breakpoints at one address corrupt each other. So
 * the probes go on the instructions that call it. */
#include "arch/byte_patterns.h"
#include "session/own_probes.h"
#include "tracer/processes.h"

#include "tracer/linker.skel.h"

#include <string.h>

#define HOOK "_dl_debug_state" /* in glibc and in musl */
#define MAX_HOOK_CALLS 64
#define MAX_LINKER_CODE (16 << 20)

static bool defines(const struct elf_file *file, enum symbol_scope scope, const char *name)
{
    g_autofree struct symbol *symbol = symbol_find(file, scope, name);

    return symbol;
}

static bool is_c_library(const struct elf_file *file)
{
    /* Reading all symbols is slow, and a file that imports versioned ones is not static. */
    const bool imports = elf_section_named(file, ".gnu.version_r");

    return defines(file, imports ? SYMBOLS_EXPORTED : SYMBOLS_ALL, "__libc_start_main");
}

static bool recognise(struct source *source, G_GNUC_UNUSED GError **error)
{
    return defines(source->file, SYMBOLS_EXPORTED, HOOK) || is_c_library(source->file);
}

static bool plan_hook(struct source *source, const struct symbol *hook, GError **error)
{
    const GElf_Shdr *code = elf_section_named(source->file, ".text");
    g_autoptr(GArray) calls = code && code->sh_size <= MAX_LINKER_CODE
                                  ? code_find_calls(source->file, code, hook->address)
                                  : NULL;

    if (!calls || !calls->len || calls->len > MAX_HOOK_CALLS)
        return fail(error, "cannot find the calls of " HOOK ", so later libraries go unnoticed");
    for (unsigned i = 0; i < calls->len; i++)
        if (!plan_add(&source->plan, SITES_ALWAYS, g_array_index(calls, uint64_t, i), 0,
                      (union cookie){.function = LINKER_HOOK}, error))
            return false;
    return true;
}

static bool plan_function(struct source *source, const char *name, enum linker_site site,
                          GError **error)
{
    g_autoptr(Symbols) versions = symbols_find_versions(source->file, name);

    for (unsigned i = 0; i < versions->all->len; i++) {
        const struct symbol *version = versions->all->pdata[i];
        if (version->is_function && strcmp(version->name, name) == 0 &&
            !plan_add(&source->plan, SITES_IN_COMMANDS, version->address, 0,
                      (union cookie){.function = site}, error))
            return false;
    }
    return true;
}

/* Where there is a _Fork(), fork() calls it after the handlers of pthread_atfork(). */
static bool plan_c_library(struct source *source, GError **error)
{
    const char *const names[] = {defines(source->file, SYMBOLS_ALL, "_Fork") ? "_Fork" : "fork",
                                 "vfork", "posix_spawn", "posix_spawnp", "execve"};

    for (unsigned i = 0; i < G_N_ELEMENTS(names); i++)
        if (!plan_function(source, names[i], LINKER_FORK_OR_EXEC, error))
            return false;
    return plan_function(source, "mremap", LINKER_MREMAP, error);
}

static bool plan(struct source *source, G_GNUC_UNUSED const struct selection *selection,
                 GError **error)
{
    g_autofree struct symbol *hook = symbol_find(source->file, SYMBOLS_EXPORTED, HOOK);

    return (!hook || plan_hook(source, hook, error)) &&
           (!is_c_library(source->file) || plan_c_library(source, error));
}

const struct probe_set linker_probes = {
    .program = {"linker", linker_bpf__elf_bytes},
    .recognise = recognise,
    .plan = plan,
};
