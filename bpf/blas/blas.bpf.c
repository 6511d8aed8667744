/* The BLAS adapter. A table from the loader says where each routine takes its dimensions. */
#include "common/spans.bpf.h"

#include "blas/blas.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1 << 14);
    __type(key, uint32_t);
    __type(value, struct tt_blas_signature);
} tt_blas_routines SEC(".maps");

#define REGISTER_ARGS 6

struct call {
    const struct tt_blas_signature *signature;
    uint64_t registers[REGISTER_ARGS], stack;
    struct blas_problem problem;
    uint32_t group;
};

static __always_inline int64_t read_argument(const struct call *call, uint64_t field)
{
    const struct blas_argument *argument = &call->signature->arguments[field];
    const uint32_t unused_bits = 64 - 8 * argument->size;
    const uint64_t position = argument->position, size = argument->size;
    uint64_t value;

    if (argument->passing == BLAS_ABSENT)
        return 0;
    value = position < REGISTER_ARGS ? call->registers[AT_MOST(position, REGISTER_ARGS - 1)]
                                     : read_u64(call->stack + 8 * (position - REGISTER_ARGS));
    if (argument->passing == BLAS_PER_GROUP)
        value += call->group * size;
    if (argument->passing != BLAS_BY_VALUE)
        read_target(&value, AT_MOST(size, sizeof value), value);
    return (int64_t)(value << unused_bits) >> unused_bits;
}

static long read_field(uint64_t field, struct call *call)
{
    if (field < BLAS_FIELD_COUNT)
        call->problem.fields[field] = read_argument(call, field);
    return 0;
}

/* CBLAS calls Fortran in some libraries, and a batch may call the plain routine. */
static __always_inline bool is_inner_call(struct tt_stack *stack, const struct tt_frame *frame)
{
    const struct tt_frame *caller = stack ? frame_at(stack, (uint64_t)frame->level - 1) : NULL;

    return caller && caller->components == BLAS_COMPONENTS;
}

static __noinline void send_open(const struct hit *hit, struct pt_regs *regs,
                                 const struct tt_blas_signature *signature, struct tt_frame *frame,
                                 uint64_t python_stack)
{
    struct call call = {
        .signature = signature,
        .registers = {ARG1(regs), ARG2(regs), ARG3(regs), ARG4(regs), ARG5(regs), ARG6(regs)},
        .stack = STACK_ARGS(regs)};
    uint64_t groups = read_argument(&call, BLAS_GROUPS);
    struct record record;

    groups = groups < 1 ? 1 : groups > BLAS_MAX_GROUPS ? BLAS_MAX_GROUPS : groups;
    if (!span_reserve_open_with(&record, hit, frame, groups * sizeof call.problem, python_stack))
        return;
    for (uint32_t group = 0; group < BLAS_MAX_GROUPS && group < groups; group++) {
        call.group = group;
        bpf_loop(BLAS_FIELD_COUNT, read_field, &call, 0);
        record_put(&record, group * sizeof call.problem, &call.problem, sizeof call.problem);
    }
    record_submit(&record);
}

static __always_inline void enter(const struct hit *hit, struct pt_regs *regs,
                                  const struct tt_blas_signature *signature)
{
    struct tt_frame *frame = span_push(hit, regs, TT_KIND_EXEC, BLAS_COMPONENTS);

    if (frame && is_inner_call(hit->stack, frame))
        frame->state = FRAME_SILENT;
    if (!frame || frame->state == FRAME_SILENT)
        return;
    send_open(hit, regs, signature, frame, span_python_stack(hit, frame));
    span_start(frame);
}

/* BPF cannot read floating-point registers, so alpha and beta are read at the exit, from where the
 * function saved them on its stack. */
static __always_inline void leave(const struct hit *hit, struct pt_regs *regs,
                                  const struct tt_blas_signature *signature)
{
    const struct tt_frame *frame = span_pop(hit, regs);
    const uint32_t *depths = signature->scalar_depths;
    uint32_t scalars[2];
    struct record record;

    if (!frame || !span_reserve_close(&record, hit, frame, register_at(regs, hit->site.result),
                                      depths[0] ? sizeof scalars : 0))
        return;
    if (depths[0]) {
        scalars[0] = read_u32(frame->stack_pointer - depths[0]);
        scalars[1] = read_u32(frame->stack_pointer - depths[1]);
        record_put(&record, 0, scalars, sizeof scalars);
    }
    record_submit(&record);
}

PROBE int tt_blas(struct pt_regs *regs)
{
    struct hit hit;

    if (!hit_init(&hit, regs) || !condition_holds(regs, hit.site.condition))
        return 0;
    const uint32_t key = blas_signature_key(hit.site.source, hit.site.function);
    const struct tt_blas_signature *signature = bpf_map_lookup_elem(&tt_blas_routines, &key);
    if (signature && hit.site.role == SITE_ENTRY)
        enter(&hit, regs, signature);
    else if (signature)
        leave(&hit, regs, signature);
    return 0;
}
