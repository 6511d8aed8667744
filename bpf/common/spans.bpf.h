/* The stack of probed calls that a thread is inside, shared by all adapters.
 *
 * At a function's entry:  span_push(), then span_reserve_open() .. record_submit(), span_start().
 * At one of its exits:    span_pop(), then span_reserve_close() .. record_submit(), or
 * span_close(). A record drafted in a map takes span_send() in place of reserving and submitting.
 *
 * Exits are ordinary probes, since return probes abort C++ programs that throw. A frame whose exit
 * never comes is recognised by its stack pointer, and closed as thrown. */
#pragma once

#include "common/python.bpf.h"

static __always_inline struct tt_frame *frame_at(struct tt_stack *stack, uint64_t level)
{
    return level < TT_MAX_DEPTH ? &stack->frames[AT_MOST(level, TT_MAX_DEPTH - 1)] : NULL;
}

static __always_inline struct tt_frame *top_frame(struct tt_stack *stack)
{
    return frame_at(stack, (uint64_t)stack->depth - 1);
}

/* Whether the innermost call has a Python stack, which all that happens inside it shares. */
static __always_inline bool has_python_stack(struct tt_stack *stack)
{
    const struct tt_frame *frame = stack ? top_frame(stack) : NULL;

    return frame && frame->has_python_stack;
}

/* For the open record of a frame: the Python stack if this is an outermost operation, or 0. */
static __always_inline uint64_t span_python_stack(const struct hit *hit, struct tt_frame *frame)
{
    const uint64_t id =
        frame->has_python_stack || frame->state != FRAME_WANTED ? 0 : python_stack(hit);

    if (id)
        frame->has_python_stack = true;
    return id;
}

/* True at the entry and exit of a call made inside an opaque frame of the same library; such a call
 * needs no frame. A recursive call still gets one, or its exit would be taken for the outer
 * call's. */
static __always_inline bool span_is_hidden(const struct hit *hit, const struct pt_regs *regs)
{
    struct tt_stack *stack = hit->stack;
    const struct tt_frame *outer = stack ? top_frame(stack) : NULL;

    return outer && outer->opaque && outer->stack_pointer > STACK_POINTER(regs) &&
           outer->source == hit->site.source && outer->function != hit->site.function;
}

static __always_inline struct envelope frame_envelope(const struct hit *hit, uint8_t type,
                                                      const struct tt_frame *frame, uint32_t size)
{
    struct envelope envelope = envelope_for(hit, type, size);
    envelope.source = frame->source;
    envelope.function = frame->function;
    envelope.level = frame->level;
    envelope.call.start_ns = frame->start_ns;
    return envelope;
}

/* True if the frame's open record was sent, so that the reader expects a close. If the open was
 * dropped, counts the event as lost. A dropped close is counted by the reader instead, so that the
 * span is not also reported as unfinished. */
static __always_inline bool span_settle(const struct hit *hit, const struct tt_frame *frame)
{
    if (frame->state == FRAME_WANTED &&
        hit->time_ns - frame->start_ns >= hit->control->filter.min_ns)
        count_lost(hit, 1);
    return frame->state == FRAME_SENT;
}

static __always_inline bool span_reserve_close(struct record *record, const struct hit *hit,
                                               const struct tt_frame *frame, uint64_t result,
                                               uint32_t size)
{
    if (!span_settle(hit, frame))
        return false;
    struct envelope envelope = frame_envelope(hit, RECORD_CLOSE, frame, size);
    envelope.call.result = result;
    return record_reserve(record, hit, &envelope, true);
}

/* A close that has no payload. */
static __always_inline void span_close(const struct hit *hit, const struct tt_frame *frame,
                                       uint8_t type, uint64_t result)
{
    if (!span_settle(hit, frame))
        return;
    struct envelope envelope = frame_envelope(hit, type, frame, 0);
    envelope.call.result = result;
    record_send(hit, &envelope, 0, true);
}

/* Sends an open or a close record. Its payload follows `envelope`, and is at most the constant
 * `limit` bytes. */
static __always_inline void span_send(const struct hit *hit, struct tt_frame *frame, uint8_t type,
                                      struct envelope *envelope, uint32_t size,
                                      const uint32_t limit)
{
    if (type == RECORD_OPEN ? frame->state != FRAME_WANTED : !span_settle(hit, frame))
        return;
    *envelope = frame_envelope(hit, type, frame, size);
    if (type == RECORD_OPEN)
        envelope->python_stack = span_python_stack(hit, frame);
    if (record_send(hit, envelope, limit, type != RECORD_OPEN))
        frame->state = FRAME_SENT;
}

struct unwinding {
    const struct hit *hit;
    struct tt_stack *stack;
    uint64_t live_from;
};

static long unwind_one(uint32_t index __attribute__((unused)), struct unwinding *unwinding)
{
    const struct tt_frame *frame = top_frame(unwinding->stack);

    if (!frame || frame->stack_pointer >= unwinding->live_from)
        return 1;
    span_close(unwinding->hit, frame, RECORD_THROWN, 0);
    unwinding->stack->depth--;
    unwinding->stack->overflow = 0;
    return 0;
}

/* Closes the frames that lie below the stack address `live_from`. */
static __always_inline void span_unwind(const struct hit *hit, struct tt_stack *stack,
                                        uint64_t live_from)
{
    const struct tt_frame *frame = top_frame(stack);

    if (frame && frame->stack_pointer < live_from) {
        struct unwinding unwinding = {hit, stack, live_from};
        bpf_loop(TT_MAX_DEPTH, unwind_one, &unwinding, 0);
    }
}

static __always_inline struct tt_frame *span_push(const struct hit *hit, const struct pt_regs *regs,
                                                  uint32_t kind, uint64_t components)
{
    const bool wanted = filter_admits(&hit->control->filter, kind, components);
    struct tt_stack *stack = hit->stack;
    struct tt_frame *frame = NULL;

    if (stack) {
        span_unwind(hit, stack, STACK_POINTER(regs) + 1);
        frame = frame_at(stack, stack->depth);
        stack->overflow += !frame;
    }
    if (!frame) {
        count_lost(hit, wanted);
        return NULL;
    }
    const bool shares_python_stack = has_python_stack(stack);
    *frame = (struct tt_frame){.stack_pointer = STACK_POINTER(regs),
                               .start_ns = hit->time_ns,
                               .components = components,
                               .source = hit->site.source,
                               .function = hit->site.function,
                               .state = wanted ? FRAME_WANTED : FRAME_SILENT,
                               .level = stack->depth++,
                               .has_python_stack = shares_python_stack};
    return frame;
}

/* For a function whose frame leaves no room for the walk, so its caller has found the stack. */
static __always_inline bool span_reserve_open_with(struct record *record, const struct hit *hit,
                                                   struct tt_frame *frame, uint32_t size,
                                                   uint64_t python_stack)
{
    if (frame->state != FRAME_WANTED)
        return false;
    struct envelope envelope = frame_envelope(hit, RECORD_OPEN, frame, size);

    envelope.python_stack = python_stack;
    if (!record_reserve(record, hit, &envelope, false))
        return false;
    frame->state = FRAME_SENT;
    return true;
}

static __always_inline bool span_reserve_open(struct record *record, const struct hit *hit,
                                              struct tt_frame *frame, uint32_t size)
{
    return span_reserve_open_with(record, hit, frame, size, span_python_stack(hit, frame));
}

/* Called last, so that the span does not time the entry probe's own work. */
static __always_inline void span_start(struct tt_frame *frame)
{
    frame->start_ns = bpf_ktime_get_ns();
}

static __always_inline struct tt_frame *span_pop_top(const struct hit *hit, struct tt_stack *stack)
{
    if (stack->overflow) {
        stack->overflow--;
        return NULL;
    }
    struct tt_frame *frame = top_frame(stack);
    if (!frame || frame->source != hit->site.source || frame->function != hit->site.function)
        return NULL;
    stack->depth--;
    return frame;
}

/* The frame that this exit ends, valid until the next push; NULL if its entry was not seen. */
static __always_inline struct tt_frame *span_pop(const struct hit *hit, const struct pt_regs *regs)
{
    struct tt_stack *stack = hit->stack;

    if (!stack)
        return NULL;
    span_unwind(hit, stack, STACK_POINTER(regs));
    return span_pop_top(hit, stack);
}

/* The same for a site that other paths pass too: only a frame with this stack pointer ends. */
static __always_inline struct tt_frame *span_pop_exactly(const struct hit *hit,
                                                         uint64_t stack_pointer)
{
    struct tt_stack *stack = hit->stack;

    if (!stack)
        return NULL;
    span_unwind(hit, stack, stack_pointer);
    const struct tt_frame *frame = top_frame(stack);
    return stack->overflow || (frame && frame->stack_pointer == stack_pointer)
               ? span_pop_top(hit, stack)
               : NULL;
}
