/* A plug-in in three versions, chosen by -DEDITION. Where version 0 has its probes and semaphores,
 * version 1 has weights and version 2 has other code. */
#define TT_RUNTIME "versions"
#include <tensortrace.h>

#ifndef EDITION
#define EDITION 0
#endif
#define WEIGHTS (EDITION == 1 ? 8192 : 1)
#define TIMES_8(code) code code code code code code code code

int weights[WEIGHTS] = {EDITION + 1};

long compute(void);
int is_traced(void);

static __attribute__((noinline)) long stir(volatile long x)
{
#if EDITION == 2
    TIMES_8(TIMES_8(TIMES_8(x = x * 31 % 1000003 + 7;)))
#endif
    return x;
}

long compute(void)
{
    struct tt_span span = TT_BEGIN(TT_MATMUL, "compute");
    long sum = 0;

    for (int i = 0; i < WEIGHTS; i++)
        sum += weights[i];
    sum = stir(sum);
    TT_END(&span, tt_attr_int("version", EDITION));
    return sum;
}

int is_traced(void)
{
    return TT_WANTS(TT_KIND_EXEC, TT_MATMUL);
}
