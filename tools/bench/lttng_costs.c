/* Built against LTTng-UST 2.13: the span of probe_costs.c as one event, whose timestamp ends it. */
#include "timed_loop.h"

#define TT_DISABLE
#include <tensortrace.h>

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_span.h"

static const int64_t shape[] = {64, 256};
static float x[1], y[1];

static inline void one_span(void)
{
    const struct tt_item in = tt_input(TT_F32, x, 2, shape), out = tt_output(TT_F32, y, 2, shape);
    struct timespec start;

    clock_gettime(CLOCK_MONOTONIC, &start);
    lttng_ust_tracepoint(peer, span, "fc1", TT_MATMUL, start.tv_sec * 1000000000 + start.tv_nsec,
                         &in, &out);
}

TIMED_LOOP(spans, one_span())

int main(void)
{
    return serve((const struct request[]){{"spans", spans}, {0}});
}
