/* The oneDNN adapter. It copies what describes a primitive while the probe fires, since PyTorch
 * frees primitives at once: oneDNN's own info string where there is one, else the whole object. */
#include "common/libstdcxx.bpf.h"
#include "common/spans.bpf.h"

#include "onednn/messages.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1024);
    __type(key, uint32_t);
    __type(value, struct tt_onednn_layout);
} tt_onednn_files SEC(".maps");

struct exec_arg {
    int32_t number;
    uint64_t memory;
};

#define SHORT_INFO 896
#define LARGEST_ARGUMENT (sizeof(struct onednn_argument) + ONEDNN_MD_WHOLE)
/* Room for four whole descriptors (source, weights, bias, destination) and the heads of the
 * rest. */
#define ARGUMENTS_ROOM \
    (4 * LARGEST_ARGUMENT + \
     (ONEDNN_MAX_ARGS - 4) * (sizeof(struct onednn_argument) + ONEDNN_MD_HEAD))

/* A record being built. A call of a BPF helper costs as much as copying a kilobyte, so most records
 * are assembled here and sent with one call. */
struct tt_onednn_draft {
    struct exec_arg given[ONEDNN_MAX_ARGS];
    uint64_t info;
    struct envelope envelope;
    struct onednn_primitive primitive;
    char details[ARGUMENTS_ROOM + SHORT_INFO];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_onednn_draft);
} tt_onednn_drafts SEC(".maps");

#define INFO_SEARCH_WORDS 256
#define SHORTEST_INFO 24

struct info_search {
    struct tt_onednn_layout *layout;
    uint64_t impl;
};

/* Searches the impl for its info string: the first std::string after the kind that starts with
 * "cpu" or "gpu". User space checks it further. */
static long try_info_at(uint32_t word, struct info_search *search)
{
    const uint32_t offset = (search->layout->impl_kind & ~7U) + word * 8;
    struct std_string string;
    char start[4];

    if (!read_any_string(&string, search->impl + offset) || string.size < SHORTEST_INFO ||
        !read_target(start, sizeof start, string.text))
        return 0;
    if ((start[0] != 'c' && start[0] != 'g') || start[1] != 'p' || start[2] != 'u')
        return 0;
    search->layout->impl_info = offset;
    return 1;
}

static __always_inline struct tt_onednn_draft *
draft_begin(const struct pt_regs *regs, const struct tt_onednn_layout *layout, uint64_t desc)
{
    struct tt_onednn_draft *draft = bpf_task_storage_get(
        &tt_onednn_drafts, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    const uint64_t impl = read_u64(desc + layout->desc_impl);

    if (draft)
        draft->primitive = (struct onednn_primitive){.probe_address = PROBE_ADDRESS(regs),
                                                     .impl = impl,
                                                     .kind = read_u32(impl + layout->impl_kind)};
    return draft;
}

static __always_inline void locate_details(struct tt_onednn_draft *draft,
                                           struct tt_onednn_layout *layout)
{
    struct onednn_primitive *primitive = &draft->primitive;
    struct info_search search = {layout, primitive->impl};
    struct std_string info = {};
    struct std_vector post_ops = {};

    if (!primitive->kind)
        return;
    if (layout->has_info && !layout->impl_info)
        bpf_loop(INFO_SEARCH_WORDS, try_info_at, &search, 0);
    if (layout->impl_info)
        read_any_string(&info, primitive->impl + layout->impl_info);
    if (info.size && info.size <= ONEDNN_MAX_INFO) {
        draft->info = info.text;
        primitive->info_size = info.size;
        return;
    }
    primitive->impl_size = ONEDNN_IMPL_BYTES;
    if (layout->impl_post_ops)
        read_target(&post_ops, sizeof post_ops, primitive->impl + layout->impl_post_ops);
    primitive->post_ops = post_ops.begin;
    if (post_ops.end - post_ops.begin <= ONEDNN_MAX_POST_OPS)
        primitive->post_ops_size = post_ops.end - post_ops.begin;
}

struct arguments {
    struct tt_onednn_draft *draft;
    uint32_t memory_md, operand_size;
};

static long add_argument(uint32_t index, const struct arguments *arguments)
{
    struct tt_onednn_draft *draft = arguments->draft;
    const struct exec_arg given = draft->given[index % ONEDNN_MAX_ARGS];
    const bool is_operand = given.number == ARG_SRC || given.number == ARG_DST ||
                            given.number == ARG_WEIGHTS || given.number == ARG_BIAS;
    const uint64_t md_size = is_operand ? arguments->operand_size : ONEDNN_MD_HEAD;
    const uint64_t offset = draft->primitive.arguments_size;
    struct onednn_argument *argument = (void *)(draft->details + AT_MOST(offset, ARGUMENTS_ROOM));

    if (offset + sizeof *argument + md_size > ARGUMENTS_ROOM)
        return draft->primitive.cut = true;
    *argument = (struct onednn_argument){given.number, md_size};
    read_target(argument + 1, AT_MOST(md_size, ONEDNN_MD_WHOLE),
                given.memory + arguments->memory_md);
    draft->primitive.arguments_size += sizeof *argument + md_size;
    return 0;
}

/* Copies the arguments' descriptors. Those of a matmul or reorder are copied whole, since its
 * dimensions and strides may be known only at run time. */
static __always_inline void add_arguments(struct tt_onednn_draft *draft, const struct pt_regs *regs,
                                          uint32_t memory_md, uint64_t components)
{
    const int32_t given = (int32_t)ARG3(regs);
    const uint64_t count = AT_MOST(given < 0 ? 0 : given, ONEDNN_MAX_ARGS);
    struct arguments arguments = {
        draft, memory_md, components & (TT_MATMUL | TT_REORDER) ? ONEDNN_MD_WHOLE : ONEDNN_MD_HEAD};

    draft->primitive.cut = given > ONEDNN_MAX_ARGS;
    read_target(draft->given, count * sizeof *draft->given, ARG4(regs));
    bpf_loop(count, add_argument, &arguments, 0);
}

/* For a record that outgrows the draft. */
static __noinline void send_long(struct tt_onednn_draft *draft, const struct hit *hit,
                                 struct tt_frame *frame, uint8_t type, uint64_t python_stack)
{
    struct onednn_primitive *primitive = &draft->primitive;
    const uint32_t drafted = sizeof *primitive + AT_MOST(primitive->arguments_size, ARGUMENTS_ROOM);
    const uint32_t size =
        drafted + primitive->info_size + primitive->impl_size + primitive->post_ops_size;
    struct record record;

    if (!(type == RECORD_OPEN ? span_reserve_open_with(&record, hit, frame, size, python_stack)
                              : span_reserve_close(&record, hit, frame, 0, size)))
        return;
    record_put(&record, 0, primitive, drafted);
    record_copy(&record, drafted, draft->info, primitive->info_size, ONEDNN_MAX_INFO);
    record_copy(&record, drafted, ONEDNN_IMPL_COPY_START(primitive->impl), primitive->impl_size,
                ONEDNN_IMPL_BYTES);
    record_copy(&record, drafted + primitive->impl_size, primitive->post_ops,
                primitive->post_ops_size, ONEDNN_MAX_POST_OPS);
    record_submit(&record);
}

static __always_inline void draft_send(struct tt_onednn_draft *draft, const struct hit *hit,
                                       struct tt_frame *frame, uint8_t type)
{
    const struct onednn_primitive *primitive = &draft->primitive;

    if (primitive->impl_size || primitive->info_size > SHORT_INFO) {
        send_long(draft, hit, frame, type, type == RECORD_OPEN ? span_python_stack(hit, frame) : 0);
        return;
    }
    read_target(draft->details + AT_MOST(primitive->arguments_size, ARGUMENTS_ROOM),
                AT_MOST(primitive->info_size, SHORT_INFO), draft->info);
    span_send(hit, frame, type, &draft->envelope,
              sizeof *primitive + primitive->arguments_size + primitive->info_size,
              sizeof *primitive + sizeof draft->details);
}

/* dnnl_primitive_execute(primitive, stream, count, args), dnnl_primitive_create(&primitive, desc).
 * A create is described at its exit, by when the info string exists. */
static __always_inline void enter(const struct hit *hit, struct pt_regs *regs,
                                  struct tt_onednn_layout *layout)
{
    const bool execute = hit->site.function == ONEDNN_EXECUTE;
    const uint64_t first = ARG1(regs), second = ARG2(regs);
    struct tt_onednn_draft *draft =
        draft_begin(regs, layout, execute ? read_u64(first + layout->primitive_desc) : second);
    struct tt_frame *frame =
        span_push(hit, regs, execute ? TT_KIND_EXEC : TT_KIND_CREATE,
                  onednn_components(layout, draft ? draft->primitive.kind : 0));

    if (!draft || !frame || frame->state == FRAME_SILENT)
        return;
    frame->saved[0] = first;
    if (execute) {
        locate_details(draft, layout);
        if (layout->memory_md)
            add_arguments(draft, regs, layout->memory_md, frame->components);
    }
    draft_send(draft, hit, frame, RECORD_OPEN);
    span_start(frame);
}

/* create_primitive_iface(this, &pair) leaves the cache state after the pair's pointer. The pair is
 * gone by the create's exit, so saved[1] holds its address and then, in its place, the state. */
static __always_inline void note_cache_state(const struct hit *hit, const struct pt_regs *regs)
{
    struct tt_stack *stack = hit->stack;
    struct tt_frame *create = stack ? top_frame(stack) : NULL;

    if (!create || create->source != hit->site.source || create->function != ONEDNN_CREATE)
        return;
    if (hit->site.role == SITE_ENTRY)
        create->saved[1] = ARG2(regs);
    else if (create->saved[1])
        create->saved[1] = (read_u32(create->saved[1] + 8) & 0xff) + 1;
}

static __always_inline void report_failure(const struct hit *hit, uint64_t components,
                                           uint32_t status)
{
    struct envelope envelope = envelope_for(hit, RECORD_POINT, sizeof components);
    struct record record;

    if (!status || !filter_admits(&hit->control->filter,
                                  onednn_failure_kind(hit->site.function, status), components))
        return;
    envelope.call.result = status;
    if (!record_reserve(&record, hit, &envelope, false)) {
        count_lost(hit, 1);
        return;
    }
    record_put(&record, 0, &components, sizeof components);
    record_submit(&record);
}

static __always_inline void leave(const struct hit *hit, struct pt_regs *regs,
                                  struct tt_onednn_layout *layout, uint32_t status)
{
    struct tt_frame *frame = span_pop(hit, regs);
    struct tt_onednn_draft *draft = NULL;

    report_failure(hit, frame ? frame->components : TT_PRIMITIVE, status);
    if (!frame)
        return;
    if (frame->function == ONEDNN_CREATE && frame->state == FRAME_SENT && !status)
        draft =
            draft_begin(regs, layout, read_u64(read_u64(frame->saved[0]) + layout->primitive_desc));
    if (!draft) {
        span_close(hit, frame, RECORD_CLOSE, status);
        return;
    }
    locate_details(draft, layout);
    draft->primitive.cache_state = frame->saved[1] <= 0x100 ? frame->saved[1] : 0;
    draft_send(draft, hit, frame, RECORD_CLOSE);
}

PROBE int tt_onednn(struct pt_regs *regs)
{
    struct hit hit;

    if (!hit_init(&hit, regs) || !condition_holds(regs, hit.site.condition))
        return 0;
    const uint32_t source = hit.site.source;
    struct tt_onednn_layout *layout = bpf_map_lookup_elem(&tt_onednn_files, &source);
    if (!layout)
        return 0;

    uint64_t descriptor = (uint64_t)hit.site.function - ONEDNN_DESCRIPTORS;
    barrier_var(descriptor);
    if (descriptor < ONEDNN_MAX_DESCRIPTORS)
        report_failure(&hit, TT_PRIMITIVE | UINT64_C(1) << layout->descriptor_bit[descriptor],
                       register_at(regs, hit.site.result));
    else if (hit.site.function == ONEDNN_MESSAGE)
        report_message(&hit, regs, layout);
    else if (hit.site.function == ONEDNN_LOOK_UP)
        note_cache_state(&hit, regs);
    else if (hit.site.role == SITE_ENTRY)
        enter(&hit, regs, layout);
    else
        leave(&hit, regs, layout, register_at(regs, hit.site.result));
    return 0;
}
