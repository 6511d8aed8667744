/* The registers of a probed thread. The only BPF source that knows the architecture. */
#pragma once

#include <asm/ptrace.h>

#define ARG1(regs) ((regs)->rdi)
#define ARG2(regs) ((regs)->rsi)
#define ARG3(regs) ((regs)->rdx)
#define ARG4(regs) ((regs)->rcx)
#define ARG5(regs) ((regs)->r8)
#define ARG6(regs) ((regs)->r9)
#define STACK_ARGS(regs) ((regs)->rsp + 8) /* at a function's entry */
#define STACK_POINTER(regs) ((regs)->rsp)
#define FRAME_POINTER(regs) ((regs)->rbp)
#define PROBE_ADDRESS(regs) ((regs)->rip)
#define SYSTEM_CALL(regs) ((regs)->orig_rax)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct thread_struct {
    unsigned long fsbase;
};
struct task_struct___x86 {
    struct thread_struct thread;
};
#pragma clang attribute pop

/* What pthread_self() gives in that task. */
static __always_inline uint64_t thread_pointer_of(const void *task)
{
    return ((const struct task_struct___x86 *)task)->thread.fsbase;
}

static __always_inline uint64_t thread_pointer(void)
{
    return thread_pointer_of(bpf_get_current_task_btf());
}

static __always_inline bool condition_holds(const struct pt_regs *regs, uint8_t condition)
{
    if (condition == CONDITION_ALWAYS)
        return true;
    const uint64_t flags = regs->eflags;
    const uint64_t carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    const uint64_t sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
    /* One bit for each even condition code; the odd one after it is its opposite. */
    const uint64_t holds = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                           parity << 5 | less << 6 | (less | zero) << 7;
    return (holds >> (condition >> 1 & 7) ^ condition) & 1;
}

/* The register at `offset` in struct pt_regs. The verifier allows only constant offsets into the
 * context, so any register but rax is read through a helper. */
static __always_inline uint64_t register_at(const struct pt_regs *regs, uint8_t offset)
{
    uint64_t value = regs->rax;

    if (offset != offsetof(struct pt_regs, rax))
        bpf_probe_read_kernel(&value, sizeof value, (const char *)regs + offset);
    return value;
}

/* The six registers that a call preserves. */
static __always_inline void copy_saved_registers(uint64_t *to, const struct pt_regs *regs)
{
    to[0] = regs->rbx;
    to[1] = regs->rbp;
    to[2] = regs->r12;
    to[3] = regs->r13;
    to[4] = regs->r14;
    to[5] = regs->r15;
}
