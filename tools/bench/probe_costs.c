/* A span with two tensors and nothing inside it, and the loops to compare it with. */
#include "timed_loop.h"

#include <tensortrace.h>

static const int64_t shape[] = {64, 256};
static float x[1], y[1];

static inline __attribute__((always_inline)) void one_span(uint64_t component)
{
    struct tt_span span = TT_BEGIN(component, "fc1");

    __asm__ volatile("" ::: "memory");
    TT_END(&span, tt_input(TT_F32, x, 2, shape), tt_output(TT_F32, y, 2, shape));
}

#define SITE(name, bytes) \
    void name(void); \
    __asm__(".pushsection .text\n.balign 16\n.globl " #name "\n.type " #name ",@function\n" #name \
            ": .byte " bytes "\nret\n.size " #name ",.-" #name "\n.popsection\n")

/* Every kernel traps on the first. Some turn a probe on the second into a system call. */
SITE(short_nop, "0x90");
SITE(long_nop, "0x66,0x2e,0x0f,0x1f,0x84,0,0,0,0,0");

TIMED_LOOP(empty, (void)0)
TIMED_LOOP(spans, one_span(TT_MATMUL))
TIMED_LOOP(other_spans, one_span(TT_POOLING))
TIMED_LOOP(short_nops, short_nop())
TIMED_LOOP(long_nops, long_nop())

static void batch(long turns)
{
    TT_BATCH_BEGIN();
    spans(turns);
    TT_BATCH_END();
}

static void is_traced(long component)
{
    printf("%d\n", TT_WANTS(TT_KIND_EXEC, (uint64_t)component));
}

int main(void)
{
    return serve((const struct request[]){{"empty", empty},
                                          {"spans", spans},
                                          {"other_spans", other_spans},
                                          {"short_nop", short_nops},
                                          {"long_nop", long_nops},
                                          {"batch", batch},
                                          {"is_traced", is_traced},
                                          {0}});
}
