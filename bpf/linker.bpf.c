/* Tells the loader when a target's dynamic linker maps a library. */
#include "ring.bpf.h"

#define SIGURG 23

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 << 10);
} tt_notices SEC(".maps");

PROBE int tt_linker(struct pt_regs *regs)
{
    struct hit hit;

    if (!hit_identify(&hit, regs))
        return 0;
    struct loader_notice notice = {hit.who.pid, hit.who.tid};
    if (bpf_ringbuf_output(&tt_notices, &notice, sizeof notice, BPF_RB_FORCE_WAKEUP))
        return 0;
    /* ptrace turns the signal into a stop and then drops it. Should the tracer die first, SIGURG
     * is ignored by default. */
    if (hit.control->hold_loader)
        bpf_send_signal_thread(SIGURG);
    return 0;
}
