/* oneDNN calls get_verbose(flag) before each message, and formats nothing if the flag is off. This
 * sends the caller's state, from which user space works out what it would have printed. */
#pragma once

#include "common/spans.bpf.h"

#include "onednn/onednn.h"

#define LIBRARY_REACH (UINT64_C(1) << 31) /* of a vtable from the library's code */
#define LOWEST_POINTER 0x10000

struct tt_onednn_caller {
    uint32_t impl_kind, suspect_count;
    struct envelope envelope;
    struct onednn_message message;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_onednn_caller);
} tt_onednn_calls SEC(".maps");

/* An impl that declines is freed at once, so its class must be read now. */
static long try_suspect(uint32_t index, struct tt_onednn_caller **context)
{
    struct tt_onednn_caller *caller = *context;
    struct onednn_message *message = &caller->message;
    const uint64_t *words = message->registers; /* the stack follows them */
    const uint64_t word = words[AT_MOST(index, ONEDNN_CALLER_REGISTERS + ONEDNN_CALLER_WORDS - 1)];
    const uint64_t count = AT_MOST(caller->suspect_count, ONEDNN_MAX_SUSPECTS - 1);

    if (word < LOWEST_POINTER || word % sizeof word || word >> 47 ||
        word == message->suspects[0].address)
        return 0;
    const uint64_t vtable = read_u64(word);
    if (vtable - message->probe_address + LIBRARY_REACH >= 2 * LIBRARY_REACH)
        return 0;
    const uint32_t kind = read_u32(word + caller->impl_kind);
    if (!kind || kind >= ONEDNN_MAX_KINDS)
        return 0;
    message->suspects[count] = (struct onednn_suspect){word, vtable, kind};
    return ++caller->suspect_count == ONEDNN_MAX_SUSPECTS;
}

static __always_inline void report_message(const struct hit *hit, const struct pt_regs *regs,
                                           const struct tt_onednn_layout *layout)
{
    const uint32_t flag = ARG1(regs);

    if (!(flag & layout->message_flags))
        return;
    struct tt_onednn_caller *caller = bpf_task_storage_get(
        &tt_onednn_calls, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!caller) {
        count_lost(hit, 1);
        return;
    }
    struct onednn_message *message = &caller->message;
    message->probe_address = PROBE_ADDRESS(regs);
    message->flag = flag;
    message->stack_pointer = STACK_POINTER(regs);
    copy_saved_registers(message->registers, regs);
    read_target(message->stack, sizeof message->stack, message->stack_pointer);
    __builtin_memset(message->suspects, 0, sizeof message->suspects);
    caller->impl_kind = layout->impl_kind;
    caller->suspect_count = 0;

    struct tt_onednn_caller *context = caller;
    bpf_loop(ONEDNN_CALLER_REGISTERS + ONEDNN_CALLER_WORDS, try_suspect, &context, 0);
    caller->envelope = envelope_for(hit, RECORD_POINT, sizeof *message);
    caller->envelope.python_stack = has_python_stack(hit->stack) ? 0 : python_stack(hit);
    if (!record_send(hit, &caller->envelope, sizeof *message, false))
        count_lost(hit, 1);
}
