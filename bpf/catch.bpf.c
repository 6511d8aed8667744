/* At the start of a C++ catch block, closes the spans that the exception passed through. */
#include "spans.bpf.h"

PROBE int tt_catch(struct pt_regs *regs)
{
    struct tt_stack *stack = thread_stack(0);
    struct hit hit;

    if (stack && hit_init(&hit, regs))
        span_unwind(&hit, stack, STACK_POINTER(regs) + 1);
    return 0;
}
