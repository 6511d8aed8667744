/* Loops that print their own time for each turn, in picoseconds. */
#include <tensortrace.h>

#include <serve.h>
#include <time.h>

static const int64_t shape[] = {64, 256};
static float x[1], y[1];

static int64_t now_ps(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (time.tv_sec % 1000000 * 1000000000 + time.tv_nsec) * 1000;
}

#define TIMED_LOOP(name, body) \
    static void name(long turns) \
    { \
        const int64_t start = now_ps(); \
        for (long i = 0; i < turns; i++) { \
            body; \
            __asm__ volatile("" ::: "memory"); \
        } \
        printf("%ld\n", (now_ps() - start) / turns); \
    }

static inline __attribute__((always_inline)) void one_span(void)
{
    struct tt_span span = TT_BEGIN(TT_MATMUL, "fc1");

    __asm__ volatile("" ::: "memory");
    TT_END(&span, tt_input(TT_F32, x, 2, shape), tt_output(TT_F32, y, 2, shape));
}

/* The cheapest kind of site for a uprobe that every kernel accepts. */
void bare_site(void);
__asm__(".text\n.globl bare_site\n.type bare_site,@function\nbare_site: nop\nret\n"
        ".size bare_site,2\n");

TIMED_LOOP(empty, (void)0)
TIMED_LOOP(spans, one_span())
TIMED_LOOP(bare, bare_site())

static void batch(long turns)
{
    TT_BATCH_BEGIN();
    spans(turns);
    TT_BATCH_END();
}

int main(void)
{
    return serve((const struct request[]){
        {"empty", empty}, {"spans", spans}, {"bare", bare}, {"batch", batch}, {0}});
}
