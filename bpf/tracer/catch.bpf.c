/* At the start of a C++ catch block, closes the spans that the exception passed through. */
#include "common/spans.bpf.h"

PROBE int tt_catch(struct pt_regs *regs)
{
    struct hit hit;

    if (hit_init(&hit, regs) && hit.stack)
        span_unwind(&hit, hit.stack, STACK_POINTER(regs) + 1);
    return 0;
}
