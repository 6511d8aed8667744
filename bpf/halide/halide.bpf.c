/* The adapter for Halide's ahead-of-time pipelines and the runtime that is linked with them. */
#include "common/contents.bpf.h"
#include "common/spans.bpf.h"
#include "common/text.bpf.h"

#include "halide/halide.h"

struct tt_halide_thread {
    struct halide_step step;
    bool waiting; /* the step is selected, and lacks only its id */
    char name[HALIDE_MAX_NAME];
    char text[HALIDE_MAX_TEXT];
    struct halide_argument argument;
    uint64_t buffers[HALIDE_MAX_BUFFERS]; /* of the pipeline that began last, */
    uint64_t buffers_frame;               /* at this stack pointer */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_halide_thread);
} tt_halide_threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 65536);
    __type(key, uint32_t);
    __type(value, struct tt_halide_buffers);
} tt_halide_pipelines SEC(".maps");

/* halide_trace(context, event) */
static __always_inline void note_step(const struct hit *hit, const struct pt_regs *regs,
                                      struct tt_halide_thread *thread)
{
    struct halide_trace_event *event = &thread->step.event;

    if (thread->waiting)
        count_lost(hit, 1);
    thread->waiting =
        read_target(event, sizeof *event, ARG2(regs)) &&
        filter_accepts(&hit->control->filter, TT_STEP_KIND(event->code), TT_PIPELINE, 0, 0);
}

static __always_inline void measure_step(struct tt_halide_thread *thread)
{
    struct halide_step *step = &thread->step;
    const struct halide_trace_event *event = &step->event;
    const uint32_t count = event->coordinate_count;
    const uint32_t value_size =
        event->code <= TT_STEP_STORE ? event->type.lanes * ((event->type.bits + 7) / 8) : 0;

    step->name_size = read_text(thread->name, sizeof thread->name, event->func);
    step->tag_size = read_text(thread->text, sizeof thread->text, event->tag);
    step->coordinates_size = count <= HALIDE_MAX_COORDINATES ? count * sizeof(int32_t) : 0;
    step->value_size = value_size <= HALIDE_MAX_VALUE ? value_size : 0;
    step->cut = count > HALIDE_MAX_COORDINATES || value_size > HALIDE_MAX_VALUE ||
                step->name_size == sizeof thread->name || step->tag_size == sizeof thread->text;
}

/* Runs at the exit of halide_trace_helper. The event's pointers are still valid, since they point
 * into the pipeline's stack frame. */
static __always_inline void send_step(const struct hit *hit, const struct pt_regs *regs,
                                      struct tt_halide_thread *thread)
{
    struct halide_step *step = &thread->step;
    uint32_t offset = sizeof *step;
    struct record record;

    if (!thread->waiting)
        return;
    thread->waiting = false;
    step->id = register_at(regs, hit->site.result);
    measure_step(thread);
    struct envelope envelope =
        envelope_for(hit, RECORD_PACKET,
                     sizeof *step + step->coordinates_size + step->value_size + step->name_size +
                         step->tag_size);
    if (!record_reserve(&record, hit, &envelope, false)) {
        count_lost(hit, 1);
        return;
    }
    record_put(&record, 0, step, sizeof *step);
    record_copy(&record, offset, step->event.coordinates, step->coordinates_size,
                HALIDE_MAX_COORDINATES * sizeof(int32_t));
    offset += step->coordinates_size;
    record_copy(&record, offset, step->event.value, step->value_size, HALIDE_MAX_VALUE);
    offset += step->value_size;
    put_text(&record, offset, thread->name, step->name_size, sizeof thread->name);
    put_text(&record, offset + step->name_size, thread->text, step->tag_size, sizeof thread->text);
    record_submit(&record);
}

static __always_inline void send_point(const struct hit *hit, uint32_t kind, uint64_t components,
                                       uint64_t result, char *text, uint64_t size)
{
    struct envelope envelope = envelope_for(hit, RECORD_POINT, size);
    struct record record;

    if (!filter_accepts(&hit->control->filter, kind, components, 0, 0))
        return;
    envelope.call.result = result;
    if (!record_reserve(&record, hit, &envelope, false)) {
        count_lost(hit, 1);
        return;
    }
    put_text(&record, 0, text, size, HALIDE_MAX_TEXT);
    record_submit(&record);
}

static __always_inline void open_span(const struct hit *hit, const struct pt_regs *regs,
                                      uint32_t kind, uint64_t components, void *payload,
                                      const uint32_t size)
{
    struct tt_frame *frame = span_push(hit, regs, kind, components);
    struct record record;

    if (!frame)
        return;
    if (span_reserve_open(&record, hit, frame, size)) {
        record_put(&record, 0, payload, size);
        record_submit(&record);
    }
    span_start(frame);
}

static __always_inline uint64_t argument_at(const struct pt_regs *regs, uint32_t place)
{
    uint64_t registers[] = {ARG1(regs), ARG2(regs), ARG3(regs), ARG4(regs), ARG5(regs), ARG6(regs)};

    return place < 6 ? registers[AT_MOST(place, 5)]
                     : read_u64(STACK_ARGS(regs) + sizeof(uint64_t) * (place - 6));
}

static __noinline void read_buffer(struct halide_argument *argument, uint64_t address)
{
    argument->readable = read_target(&argument->buffer, sizeof argument->buffer, address);
    const uint32_t rank = argument->buffer.rank;

    if (rank > TT_MAX_RANK ||
        !read_target(argument->dimensions,
                     AT_MOST(rank, TT_MAX_RANK) * sizeof *argument->dimensions,
                     argument->buffer.dimensions))
        argument->readable = false;
}

static __always_inline enum tt_dtype float_dtype(struct halide_type type)
{
    if (type.code != HALIDE_FLOAT)
        return type.code == HALIDE_BFLOAT && type.bits == 16 ? TT_BF16 : TT_DTYPE_UNKNOWN;
    return type.bits == 64   ? TT_F64
           : type.bits == 32 ? TT_F32
           : type.bits == 16 ? TT_F16
                             : TT_DTYPE_UNKNOWN;
}

static __always_inline void send_contents(const struct hit *hit, struct tt_halide_thread *thread,
                                          uint64_t address, uint32_t slot)
{
    const struct halide_argument *argument = &thread->argument;
    struct tt_view *view = contents_view(hit, TT_KIND_EXEC);

    if (!view)
        return;
    read_buffer(&thread->argument, address);
    if (!argument->readable || argument->buffer.device || !argument->buffer.host)
        return;
    view->data = argument->buffer.host;
    view->element_size = (argument->buffer.type.bits + 7) / 8;
    view->dtype = float_dtype(argument->buffer.type);
    view->rank = argument->buffer.rank;
    view->strided = true;
    for (uint32_t i = 0; i < TT_MAX_RANK; i++) {
        const uint64_t inner = AT_MOST(view->rank - 1 - i, TT_MAX_RANK - 1);
        view->shape[i] = argument->dimensions[inner].extent;
        view->strides[i] = argument->dimensions[inner].stride;
    }
    contents_send(hit, slot);
}

struct sending {
    struct hit hit;
    struct tt_halide_thread *thread;
    uint32_t which; /* a bit for each buffer */
};

static long send_buffer(uint32_t index, struct sending *sending)
{
    if (index < HALIDE_MAX_BUFFERS && sending->which >> index & 1)
        send_contents(&sending->hit, sending->thread,
                      sending->thread->buffers[AT_MOST(index, HALIDE_MAX_BUFFERS - 1)], index + 1);
    return 0;
}

static __always_inline void send_buffers(const struct hit *hit, struct tt_halide_thread *thread,
                                         uint32_t count, uint32_t which)
{
    struct sending sending = {*hit, thread, which};

    if (filter_wants_elements(&hit->control->filter, TT_KIND_EXEC))
        bpf_loop(count, send_buffer, &sending, 0);
}

static __always_inline void open_pipeline(const struct hit *hit, const struct pt_regs *regs,
                                          struct tt_halide_thread *thread)
{
    const uint32_t key = HALIDE_PIPELINE_KEY(hit->site.source, hit->site.function);
    const struct tt_halide_buffers *buffers = bpf_map_lookup_elem(&tt_halide_pipelines, &key);
    struct tt_frame *frame = buffers ? span_push(hit, regs, TT_KIND_EXEC, TT_PIPELINE) : NULL;
    struct halide_argument *argument = &thread->argument;
    struct record record;

    if (!frame)
        return;
    frame->saved[0] = buffers->count;
    frame->saved[1] = buffers->outputs;
    thread->buffers_frame = frame->stack_pointer;
    for (uint32_t i = 0; i < HALIDE_MAX_BUFFERS && i < buffers->count; i++)
        thread->buffers[i] = argument_at(regs, buffers->places[i]);
    send_buffers(hit, thread, buffers->count, ~buffers->outputs);
    if (span_reserve_open(&record, hit, frame, buffers->count * sizeof *argument)) {
        for (uint32_t i = 0; i < HALIDE_MAX_BUFFERS && i < buffers->count; i++) {
            read_buffer(argument, thread->buffers[i]);
            record_put(&record, i * sizeof *argument, argument, sizeof *argument);
        }
        record_submit(&record);
    }
    span_start(frame);
}

static __always_inline void close_span(const struct hit *hit, const struct pt_regs *regs,
                                       struct tt_halide_thread *thread)
{
    const struct tt_frame *frame = span_pop(hit, regs);

    if (!frame)
        return;
    if (frame->function >= HALIDE_PIPELINES && frame->stack_pointer == thread->buffers_frame)
        send_buffers(hit, thread, frame->saved[0], frame->saved[1]);
    span_close(hit, frame, RECORD_CLOSE, register_at(regs, hit->site.result));
}

static __always_inline void enter(const struct hit *hit, const struct pt_regs *regs,
                                  struct tt_halide_thread *thread)
{
    uint64_t second = ARG2(regs);
    struct halide_loop loop = {second - PROBE_ADDRESS(regs), ARG3(regs), ARG4(regs)};

    switch (hit->site.function) {
    case HALIDE_TRACE:
        return note_step(hit, regs, thread);
    case HALIDE_PARALLEL_LOOP:
        return open_span(hit, regs, TT_KIND_EXEC, TT_PIPELINE, &loop, sizeof loop);
    case HALIDE_MALLOC:
        return open_span(hit, regs, TT_KIND_MEMORY, TT_MEMORY, &second, sizeof second);
    case HALIDE_FREE:
        return send_point(hit, TT_KIND_MEMORY, TT_MEMORY, second, thread->text, 0);
    case HALIDE_ERROR:
        return send_point(hit, TT_KIND_ERROR, TT_PIPELINE, 0, thread->text,
                          read_text(thread->text, sizeof thread->text, second));
    case HALIDE_FAILURE:
        if (hit->stack)
            span_unwind(hit, hit->stack, STACK_POINTER(regs) + 1);
        return;
    default:
        return open_pipeline(hit, regs, thread);
    }
}

PROBE int tt_halide(struct pt_regs *regs)
{
    struct hit hit;

    if (!hit_init(&hit, regs) || !condition_holds(regs, hit.site.condition))
        return 0;
    struct tt_halide_thread *thread = bpf_task_storage_get(
        &tt_halide_threads, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread)
        count_lost(&hit, hit.site.role != SITE_EXIT);
    else if (hit.site.role != SITE_EXIT)
        enter(&hit, regs, thread);
    else if (hit.site.function == HALIDE_TRACE)
        send_step(&hit, regs, thread);
    else
        close_span(&hit, regs, thread);
    return 0;
}
