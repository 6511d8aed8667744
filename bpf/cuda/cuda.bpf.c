/* The adapter for the CUDA driver's API and for NVRTC. */
#include "common/spans.bpf.h"
#include "common/text.bpf.h"

#include "cuda/cpu_time.bpf.h"
#include "cuda/cuda.h"

struct tt_cuda_thread {
    struct cuda_call call;
    uint64_t source;                               /* of the program that is being created */
    struct cpu_reading began[TT_MAX_DEPTH], ended; /* by the level of a frame */
    uint32_t text_size;
    char text[CUDA_MAX_TEXT];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_cuda_thread);
} tt_cuda_threads SEC(".maps");

static __always_inline void take_text(struct tt_cuda_thread *thread, uint64_t address)
{
    thread->text_size = read_text(thread->text, sizeof thread->text, address);
    thread->call.cut = thread->text_size == sizeof thread->text;
}

static long take_option(uint32_t index, struct tt_cuda_thread **context)
{
    struct tt_cuda_thread *thread = *context;
    const uint64_t used = AT_MOST(thread->text_size, sizeof thread->text - CUDA_MAX_OPTION);

    if (used < thread->text_size) {
        thread->call.cut = true;
        return 1;
    }
    const uint32_t size = read_text(thread->text + used, CUDA_MAX_OPTION,
                                    read_u64(thread->call.arguments[2] + index * sizeof(uint64_t)));
    thread->text_size += size;
    thread->call.cut |= !size || size == CUDA_MAX_OPTION;
    return !size;
}

static __always_inline void take_launch(struct cuda_launch *launch, const struct pt_regs *regs)
{
    uint64_t stacked[3];

    read_target(stacked, sizeof stacked, STACK_ARGS(regs));
    *launch = (struct cuda_launch){.grid = {ARG2(regs), ARG3(regs), ARG4(regs)},
                                   .block = {ARG5(regs), ARG6(regs), stacked[0]},
                                   .shared = stacked[1],
                                   .stream = stacked[2]};
}

static __always_inline void take_call(struct tt_cuda_thread *thread, const struct pt_regs *regs,
                                      uint32_t form)
{
    struct cuda_call *call = &thread->call;

    *call = (struct cuda_call){
        .arguments = {ARG1(regs), ARG2(regs), ARG3(regs), ARG4(regs), ARG5(regs)}};
    thread->text_size = 0;
    if (form == CUDA_LAUNCH)
        take_launch(&call->launch, regs);
    else if (form == CUDA_LAUNCH_EX)
        call->cut = !read_target(&call->launch, sizeof call->launch, call->arguments[0]);
    else if (form == CUDA_LOAD_FILE)
        take_text(thread, call->arguments[1]);
    else if (form == CUDA_COMPILE && (int32_t)call->arguments[1] > 0)
        bpf_loop((uint32_t)call->arguments[1] < CUDA_MAX_TEXT ? call->arguments[1] : CUDA_MAX_TEXT,
                 take_option, &thread, 0);
}

static __always_inline void send_call(struct record *record, struct tt_cuda_thread *thread)
{
    record_put(record, 0, &thread->call, sizeof thread->call);
    put_text(record, sizeof thread->call, thread->text, thread->text_size, sizeof thread->text);
    record_submit(record);
}

static __always_inline bool has_name(uint32_t form)
{
    return form == CUDA_NAME || form == CUDA_PROGRAM;
}

static __always_inline bool is_cpu_timed(const struct tt_frame *frame)
{
    return tt_fixed_filter.cpu_times && frame->state == FRAME_SENT;
}

static __always_inline struct cpu_reading *reading_at_entry(struct tt_cuda_thread *thread,
                                                            const struct tt_frame *frame)
{
    return &thread->began[AT_MOST(frame->level, TT_MAX_DEPTH - 1)];
}

static __always_inline void enter(const struct hit *hit, const struct pt_regs *regs,
                                  struct tt_cuda_thread *thread, uint32_t form)
{
    struct tt_frame *frame = span_push(hit, regs, cuda_kind(form), cuda_components(form));
    struct record record;

    if (!frame)
        return;
    take_call(thread, regs, form);
    frame->saved[0] = thread->call.arguments[0];
    frame->saved[1] = has_name(form) ? thread->call.arguments[2] : thread->call.arguments[1];
    if (form == CUDA_PROGRAM)
        thread->source = thread->call.arguments[1];
    if (span_reserve_open(&record, hit, frame, sizeof thread->call + thread->text_size))
        send_call(&record, thread);
    if (is_cpu_timed(frame))
        cpu_read(reading_at_entry(thread, frame));
    span_start(frame);
}

struct sending {
    const struct hit *hit;
    struct tt_cuda_thread *thread;
};

static long send_source_piece(uint32_t index, const struct sending *sending)
{
    struct tt_cuda_thread *thread = sending->thread;
    const uint64_t offset = (uint64_t)index * (sizeof thread->text - 1);
    struct record record;

    thread->call.arguments[1] = offset;
    thread->call.arguments[2] = CUDA_SOURCE_PIECE;
    take_text(thread, thread->source + offset);
    struct envelope envelope =
        envelope_for(sending->hit, RECORD_POINT, sizeof thread->call + thread->text_size);
    if (!thread->text_size || !record_reserve(&record, sending->hit, &envelope, false))
        return 1;
    send_call(&record, thread);
    return !thread->call.cut;
}

/* Sends the name behind a handle. Every later launch needs it, so it is sent even when the ring is
 * crowded. */
static __always_inline void send_name(const struct hit *hit, const struct tt_frame *frame,
                                      struct tt_cuda_thread *thread, uint32_t form)
{
    const bool has_source = form == CUDA_PROGRAM &&
                            tt_fixed_filter.value_kinds & KIND_BIT(TT_KIND_COMPILE) &&
                            filter_wants_texts(&hit->control->filter, TT_KIND_COMPILE);
    struct record record;

    thread->call =
        (struct cuda_call){.arguments = {read_u64(frame->saved[0]), frame->saved[1],
                                         has_source ? CUDA_SOURCE_FOLLOWS : CUDA_NAME_ALONE}};
    take_text(thread, has_name(form) ? frame->saved[1] : 0);
    struct envelope envelope =
        envelope_for(hit, RECORD_POINT, sizeof thread->call + thread->text_size);
    if (!record_reserve(&record, hit, &envelope, true))
        return;
    send_call(&record, thread);
    if (has_source)
        bpf_loop(CUDA_MAX_SOURCE / (CUDA_MAX_TEXT - 1) + 1, send_source_piece,
                 &(struct sending){hit, thread}, 0);
}

/* The trap at the exit is no work of the call's. */
static __always_inline void take_cpu_times(struct cuda_outputs *outputs, const struct hit *hit,
                                           const struct tt_frame *frame,
                                           struct tt_cuda_thread *thread)
{
    const uint64_t elapsed_ns = hit->time_ns - frame->start_ns;
    const uint64_t trap_ns = hit->control->emulated_ns;

    cpu_read(&thread->ended);
    outputs->cpu_ns = cpu_between(reading_at_entry(thread, frame), &thread->ended,
                                  elapsed_ns > trap_ns ? elapsed_ns - trap_ns : 0);
    outputs->process_cpu_ns = thread->ended.own_ns + thread->ended.others_ns;
}

static __always_inline void leave(const struct hit *hit, const struct pt_regs *regs,
                                  struct tt_cuda_thread *thread, uint32_t form)
{
    const struct tt_frame *frame = span_pop(hit, regs);
    const uint32_t status = register_at(regs, hit->site.result);
    struct cuda_outputs outputs = {};
    struct record record;

    if (!frame)
        return;
    if (is_cpu_timed(frame))
        take_cpu_times(&outputs, hit, frame, thread);
    if (form >= CUDA_NAME && !status)
        send_name(hit, frame, thread, form);
    if (form <= CUDA_ALLOC_PITCH && !status)
        outputs.address = read_u64(frame->saved[0]);
    if (form == CUDA_ALLOC_PITCH && !status)
        outputs.pitch = read_u64(frame->saved[1]);
    if (span_reserve_close(&record, hit, frame, status, sizeof outputs)) {
        record_put(&record, 0, &outputs, sizeof outputs);
        record_submit(&record);
    }
}

PROBE int tt_cuda(struct pt_regs *regs)
{
    struct hit hit;

    if (!hit_init(&hit, regs) || !condition_holds(regs, hit.site.condition))
        return 0;
    const uint32_t form = CUDA_FORM(hit.site.function);
    struct tt_cuda_thread *thread = bpf_task_storage_get(
        &tt_cuda_threads, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread)
        count_lost(&hit, hit.site.role == SITE_ENTRY && form < CUDA_NAME);
    else if (hit.site.role == SITE_ENTRY)
        enter(&hit, regs, thread, form);
    else
        leave(&hit, regs, thread, form);
    return 0;
}
