/* The ranges of record_function. One boxed call opens a range and returns a handle, which a later
 * call takes to end it. */
#pragma once

#include "torch/torch_tensors.bpf.h"

#define RANGE_CALL "profiler::_record_function_"
#define OPENS_RANGE UINT64_MAX /* in a frame's saved[1] */

/* The payload of the value that is `depth` from the top of an interpreter's stack. */
static __always_inline uint64_t stacked_payload(uint64_t stack, uint64_t depth)
{
    return read_u64(read_vector(stack).end - depth * sizeof(struct ivalue));
}

/* Keeps the name of a range until its handle is known. The call's arguments are (name, args). */
__noinline int tt_keep_range_name(struct tt_torch_draft *draft, uint64_t stack, bool old_strings)
{
    struct std_string name;

    if (!draft)
        return 0;
    read_string(&name, stacked_payload(stack, 2) + draft->layout.storage, old_strings);
    draft->range_name_size = AT_MOST(name.size, sizeof draft->range_name);
    read_target(draft->range_name, AT_MOST(name.size, sizeof draft->range_name), name.text);
    return 0;
}

/* At the entry of a profiler:: operation, whose name is in the draft. */
static __always_inline void enter_profiler_call(struct tt_torch_draft *draft, const struct hit *hit,
                                                struct tt_frame *frame, uint64_t stack,
                                                bool old_strings)
{
    const uint32_t verb = *(const uint32_t *)&draft->details[sizeof RANGE_CALL - 1];

    if (verb == *(const uint32_t *)"enter") {
        tt_keep_range_name(draft, stack, old_strings);
        frame->saved[0] = stack;
        frame->saved[1] = OPENS_RANGE;
    } else if (verb == *(const uint32_t *)"exit") {
        draft->envelope = envelope_for(hit, RECORD_END, 0);
        draft->envelope.call.result = stacked_payload(stack, 1);
        record_send(hit, &draft->envelope, 0, true);
    }
}

/* At the exit of the call that opens a range. */
static __always_inline void begin_range(const struct hit *hit, const struct tt_frame *frame)
{
    struct tt_torch_draft *draft = thread_draft();

    if (!draft)
        return;
    draft->envelope = envelope_for(hit, RECORD_BEGIN, draft->range_name_size);
    draft->envelope.call.result = stacked_payload(frame->saved[0], 1);
    draft->envelope.python_stack = python_stack(hit);
    __builtin_memcpy(draft->label, draft->range_name, sizeof draft->label);
    if (!record_send(hit, &draft->envelope, sizeof draft->label, false))
        count_lost(hit, 1);
}
