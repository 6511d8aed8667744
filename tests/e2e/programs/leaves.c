/* Runs probed code with a known value in every register and all through the red zone, and prints
 * how many words of them have changed. */
#define TT_RUNTIME "leaves"
#include <tensortrace.h>

#include "serve.h"

enum { RDI, RSI, RDX, FLAGS = 15 };
#define ARITHMETIC_FLAGS 0x8d5 /* carry, parity, adjust, zero, sign and overflow */

struct state {
    uint64_t registers[16], vectors[16][2], red_zone[16];
};

/* Takes `before` into the processor, calls `probed`, and leaves the outcome in `after`. */
void run_probed(void);
struct state before, after;
void (*probed)(void);

/* Leaves that the BLAS adapter takes for its own: one ends in a jump, which the kernel emulates,
 * and the other must be single-stepped. */
void cblas_sgemm(void), cblas_dgemm(void);

/* clang-format off */
#define GENERAL "rdi,rsi,rdx,rcx,rax,rbx,rbp,r8,r9,r10,r11,r12,r13,r14,r15"
#define VECTOR "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define FUNCTION(name, code) \
    ".globl " name "\n.type " name ",@function\n" name ":\n" code "\n.size " name ",.-" name "\n"
#define EACH(list, first, step, code) \
    ".set at," first "\n.irp each," list "\n" code "\n.set at,at+" step "\n.endr\n"
#define COPY_RED_ZONE(from, to) "lea " from ",%rsi\nlea " to ",%rdi\nmov $16,%ecx\nrep movsq\n"

__asm__(".pushsection .text\n"
    FUNCTION("cblas_sgemm", "mov %rax,%rax\njc 1f\nud2\n1: ret")
    FUNCTION("cblas_dgemm", "mov %rax,%rax\nret")
    FUNCTION("run_probed",
        ".irp each,rbx,rbp,r12,r13,r14,r15\npush %\\each\n.endr\n"
        COPY_RED_ZONE("before+384(%rip)", "-136(%rsp)")
        "push before+120(%rip)\npopf\n"
        EACH(VECTOR, "128", "16", "movups before+at(%rip),%xmm\\each")
        EACH(GENERAL, "0", "8", "mov before+at(%rip),%\\each")
        "call *probed(%rip)\n"
        EACH(GENERAL, "0", "8", "mov %\\each,after+at(%rip)")
        EACH(VECTOR, "128", "16", "movups %xmm\\each,after+at(%rip)")
        "pushf\npop after+120(%rip)\n"
        COPY_RED_ZONE("-136(%rsp)", "after+384(%rip)")
        ".irp each,r15,r14,r13,r12,rbp,rbx\npop %\\each\n.endr\n"
        "ret")
    ".popsection\n");
/* clang-format on */

static int count_changes(void (*function)(void), const void *packet, uint64_t size)
{
    uint64_t *given = (uint64_t *)&before, *found = (uint64_t *)&after;
    int changes = 0;

    for (size_t i = 0; i < sizeof before / sizeof *given; i++)
        given[i] = (uint64_t)random() << 32 | random();
    before.registers[RDI] = (uintptr_t)packet;
    before.registers[RSI] = size;
    before.registers[RDX] = 0;
    before.registers[FLAGS] = (random() & ARITHMETIC_FLAGS) | 1;
    probed = function;
    run_probed();
    after.registers[FLAGS] &= ARITHMETIC_FLAGS | 0x500; /* and trap and direction */
    for (size_t i = 0; i < sizeof before / sizeof *given; i++)
        changes += given[i] != found[i];
    return changes;
}

/* Also prints the first two bytes of the probe, which tell how the kernel took it. */
static void header(long count)
{
    const struct {
        struct tt_wire_record head;
        char texts[16];
    } packet = {{sizeof packet, TT_KIND_EXEC, .components = TT_OTHER}, "leaves\0site"};
    const volatile uint8_t *code = (const uint8_t *)tt_v1_probe_records;
    int changes = 0;

    for (long i = 0; i < count; i++)
        changes += count_changes((void (*)(void))tt_v1_probe_records, &packet, sizeof packet);
    printf("%d\n%02x%02x\n", changes, code[0], code[1]);
}

static void adapter(long count)
{
    int changes = 0;

    for (long i = 0; i < count; i++)
        changes += count_changes(cblas_sgemm, NULL, 0) + count_changes(cblas_dgemm, NULL, 0);
    printf("%d\n", changes);
}

/* But for its probes, the compiler would keep these locals in the red zone. */
static __attribute__((noinline)) int leaf(int seed)
{
    volatile int locals[24];
    int changes = 0;

    for (int i = 0; i < 24; i++)
        locals[i] = seed + i;
    struct tt_span span = TT_BEGIN(TT_OTHER, "leaf");
    TT_END(&span);
    for (int i = 0; i < 24; i++)
        changes += locals[i] != seed + i;
    return changes;
}

static void compiled(long count)
{
    int changes = 0;

    for (int i = 0; i < count; i++)
        changes += leaf(i);
    printf("%d\n", changes);
}

int main(void)
{
    return serve((const struct request[]){
        {"header", header}, {"adapter", adapter}, {"compiled", compiled}, {0}});
}
