/* The NCCL adapter: a span for each call, with its arguments and what its communicator holds. */
#include "common/spans.bpf.h"

#include "nccl/nccl.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1024);
    __type(key, uint32_t);
    __type(value, struct tt_nccl_layout);
} tt_nccl_files SEC(".maps");

static __always_inline void read_communicator(struct nccl_call *call, uint32_t source,
                                              uint64_t address)
{
    const struct tt_nccl_layout *layout = bpf_map_lookup_elem(&tt_nccl_files, &source);

    if (!layout || !layout->rank)
        return;
    call->rank = read_u32(address + layout->rank);
    call->size = read_u32(address + layout->size);
    if (layout->hash)
        call->hash = read_u64(address + layout->hash);
}

static __noinline void send_open(const struct hit *hit, struct pt_regs *regs,
                                 struct tt_frame *frame, uint64_t python_stack)
{
    struct nccl_call call = {
        .arguments = {ARG1(regs), ARG2(regs), ARG3(regs), ARG4(regs), ARG5(regs), ARG6(regs)}};
    const uint64_t communicator = NCCL_COMMUNICATOR(hit->site.function);
    struct record record;

    read_target(call.arguments + NCCL_REGISTER_ARGUMENTS,
                (NCCL_MAX_ARGUMENTS - NCCL_REGISTER_ARGUMENTS) * sizeof(uint64_t),
                STACK_ARGS(regs));
    if (communicator)
        read_communicator(&call, hit->site.source,
                          call.arguments[AT_MOST(communicator - 1, NCCL_MAX_ARGUMENTS - 1)]);
    if (span_reserve_open_with(&record, hit, frame, sizeof call, python_stack)) {
        record_put(&record, 0, &call, sizeof call);
        record_submit(&record);
    }
}

static __always_inline void enter(const struct hit *hit, struct pt_regs *regs)
{
    struct tt_frame *frame = span_push(hit, regs, TT_KIND_EXEC, TT_COLLECTIVE);

    if (!frame)
        return;
    frame->opaque = true; /* ncclBcast calls ncclBroadcast */
    send_open(hit, regs, frame, span_python_stack(hit, frame));
    span_start(frame);
}

static __always_inline void leave(const struct hit *hit, struct pt_regs *regs)
{
    const struct tt_frame *frame = span_pop(hit, regs);

    if (frame)
        span_close(hit, frame, RECORD_CLOSE, register_at(regs, hit->site.result));
}

PROBE int tt_nccl(struct pt_regs *regs)
{
    struct hit hit;

    if (!hit_init(&hit, regs) || !condition_holds(regs, hit.site.condition) ||
        span_is_hidden(&hit, regs))
        return 0;
    if (hit.site.role == SITE_ENTRY)
        enter(&hit, regs);
    else
        leave(&hit, regs);
    return 0;
}
