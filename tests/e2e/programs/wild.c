/* Gives the macros pointers that cannot be read. An untraced run never follows them. */
#define _GNU_SOURCE 1
#include <tensortrace.h>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <serve.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

static const int64_t shape[] = {2, 3};
static const int32_t coordinates[] = {1, 2};
static char *edge; /* the end of a page, after which nothing can be read */

#define SPAN(name, ...) \
    do { \
        struct tt_span span = TT_BEGIN(TT_OTHER, name); \
        TT_END(&span, __VA_ARGS__, tt_attr_int("after", 1)); \
    } while (0)

static void step(const char *name, const int32_t *place, const void *value, const char *tag)
{
    const struct tt_step step = {TT_STEP_STORE, 1, 0, TT_I32, 2, 0, 2, place, value, tag};
    TT_STEP(name, &step);
}

/* Prints whether errno was kept. */
static void misuse(const void *wild)
{
    errno = EDOM;
    SPAN(wild, tt_status(0));
    SPAN("shape", tt_input(TT_F32, NULL, 2, wild));
    SPAN("strides", tt_strided(tt_input(TT_F32, NULL, 2, shape), wild));
    SPAN("device", tt_on_device(tt_input(TT_F32, NULL, 2, shape), wild));
    SPAN("key", tt_attr(wild, "text"));
    SPAN("text", tt_attr("key", wild));
    SPAN("long text", tt_attr_long("key", wild));
    SPAN("numbers", tt_attr_ints("key", 2, wild));
    SPAN("list", tt_list(wild, 2));
    step("coordinates", wild, coordinates, NULL);
    step("value", coordinates, wild, NULL);
    step("tag", coordinates, coordinates, wild);
    TT_STEP("step", (const struct tt_step *)wild);
    TT_WARN(TT_OTHER, "%d%% %*ld %.1Lf %f %s", 1, 2, 3L, 4.0L, 5.0, (const char *)wild);
    TT_WARN(TT_OTHER, (const char *)wild, 0);
    printf("%d\n", errno == EDOM);
}

static void at(long address)
{
    misuse((const void *)address);
}

static void protected(long batched)
{
    if (batched)
        TT_BATCH_BEGIN();
    misuse(edge);
    TT_BATCH_END();
}

/* The first bytes can be read, and the rest cannot. */
static void straddling(long bytes)
{
    misuse(memset(edge - bytes, 'x', bytes));
}

static void up_to_the_edge(long unused)
{
    const int64_t *dims = memcpy(edge - sizeof shape, shape, sizeof shape);

    SPAN("shape", tt_input(TT_F32, NULL, 2, dims), tt_status(unused));
    SPAN(strcpy(edge - sizeof "name", "name"), tt_attr_long("key", edge - sizeof "name"));
    memset(edge - 3, 'a', 3);
    TT_WARN(TT_OTHER, "%.3s %.*s %5.1f %-3s|", edge - 3, 2, edge - 2, 0.5, "d");
}

/* The header trusts a page for 10 ms, and its coarse clock may lag as long. */
static void unmapped(long unused)
{
    char *name = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    SPAN(strcpy(name, "mapped"), tt_status(unused));
    munmap(name, PAGE_BYTES);
    usleep(40000);
    SPAN(name, tt_status(unused));
}

/* Makes the system call that checks a page fail with this errno. */
static void forbid_checks(long error)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigprocmask, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}))
        abort();
}

int main(void)
{
    edge = mmap(NULL, 2 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(edge += PAGE_BYTES, PAGE_BYTES, PROT_NONE);
    return serve((const struct request[]){{"at", at},
                                          {"protected", protected},
                                          {"straddling", straddling},
                                          {"up_to_the_edge", up_to_the_edge},
                                          {"unmapped", unmapped},
                                          {"forbid_checks", forbid_checks},
                                          {0}});
}
