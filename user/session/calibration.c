#include "session/calibration.h"

#include "arch/trap_sites.h"
#include "base/clock.h"
#include "session/own_probes.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#define OWN_FILE "/proc/self/exe"

/* Rounds are short, so that most escape interrupts. */
#define ROUNDS 15
#define CALLS 8

static int by_size(const void *first, const void *second)
{
    const uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;

    return (a > b) - (a < b);
}

/* Takes the lower quartile, since subtracting too little from durations is better than too much. */
static uint32_t typical_call_ns(void (*volatile site)(void))
{
    uint64_t rounds[ROUNDS];

    for (unsigned round = 0; round < ROUNDS; round++) {
        const uint64_t start_ns = monotonic_ns();
        for (unsigned call = 0; call < CALLS; call++)
            site();
        rounds[round] = monotonic_ns() - start_ns;
    }
    qsort(rounds, ROUNDS, sizeof *rounds, by_size);
    return rounds[ROUNDS / 4] / CALLS;
}

static bool plan_sites(struct plan *plan, GError **error)
{
    const uintptr_t bias = _r_debug.r_map->l_addr;

    return plan_add(plan, SITES_ALWAYS, (uintptr_t)emulated_site - bias, 0, (union cookie){0},
                    error) &&
           plan_add(plan, SITES_ALWAYS, (uintptr_t)stepped_site - bias, 0, (union cookie){0},
                    error);
}

static bool attach(const struct plan *plan, const struct bpf_object *object, struct link_set *links,
                   GError **error)
{
    const int status = links_attach(links, bpf_program__fd(bpf_object__next_program(object, NULL)),
                                    plan->file, plan->sites[SITES_ALWAYS], 0, getpid());

    return !status || fail(error, "cannot probe the tracer itself: %s", g_strerror(-status));
}

static bool probe_self(struct programs *programs, struct link_set *links, GError **error)
{
    /* With no span open, the catch program does as little as an adapter's does for a filtered-out
     * call. */
    const struct bpf_object *object = programs_load(programs, &catch_probes.program, error);
    g_autoptr(ElfFile) file =
        object ? elf_file_open(open(OWN_FILE, O_RDONLY | O_CLOEXEC), OWN_FILE, error) : NULL;
    struct plan plan;

    if (!file)
        return false;
    plan_init(&plan, file);
    const bool attached = plan_sites(&plan, error) && attach(&plan, object, links, error);
    plan_clear(&plan);
    return attached;
}

bool calibrate(struct programs *programs, struct link_set *links, GError **error)
{
    volatile struct tt_control *control = programs_control(programs);

    if (!probe_self(programs, links, error))
        return false;
    control->enabled = true;
    control->emulated_ns = typical_call_ns(emulated_site);
    control->stepped_ns = typical_call_ns(stepped_site);
    control->enabled = false;
    return true;
}
