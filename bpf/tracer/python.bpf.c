/* Runs when CPython frees a code object. Another may get its address at once, so that code and the
 * stacks that have it must be sent anew. */
#include "common/interpreters.bpf.h"

PROBE int tt_python(struct pt_regs *regs)
{
    struct hit hit;

    if (!hit_identify(&hit, regs))
        return 0;
    struct tt_interpreter *python = bpf_map_lookup_elem(&tt_interpreters, &hit.who.pid);
    if (!python)
        return 0;
    const uint64_t id = code_id(python, ARG1(regs));
    if (!*code_seen(python, id))
        return 0;
    bpf_map_delete_elem(&tt_python_sent, &id);
    python->seed = python_mix(python->seed, bpf_ktime_get_ns());
    if (python->layer_code == ARG1(regs))
        python->layer_code = python->layer_rank = 0;
    return 0;
}
