/* The oneDNN adapter. It copies what describes a primitive while the probe fires, since PyTorch
 * frees primitives at once: oneDNN's own info string where there is one, else the whole object. */
#include "common/libstdcxx.bpf.h"
#include "common/spans.bpf.h"

#include "onednn/messages.bpf.h"
#include "onednn/partitions.bpf.h"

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
    uint8_t offers[ONEDNN_MAX_ARGS];
    uint64_t info;
    uint64_t nodes[ONEDNN_MAX_NODES];
    uint32_t node_count, node_size, nodes_offset;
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

struct map_walk {
    struct tt_onednn_draft *draft;
    uint32_t first; /* the place of the map's root among the nodes */
};

static __always_inline void add_node(struct tt_onednn_draft *draft, uint64_t node)
{
    if (node && draft->node_count < ONEDNN_MAX_NODES)
        draft->nodes[draft->node_count++ % ONEDNN_MAX_NODES] = node;
}

static long add_children(uint32_t index, struct map_walk *walk)
{
    struct tt_onednn_draft *draft = walk->draft;
    uint64_t children[2];

    if (walk->first + index >= draft->node_count)
        return 1;
    read_target(children, sizeof children,
                draft->nodes[(walk->first + index) % ONEDNN_MAX_NODES] + NODE_CHILDREN);
    add_node(draft, children[0]);
    add_node(draft, children[1]);
    return 0;
}

/* Gives how many nodes it found. */
static __always_inline uint8_t locate_map(struct tt_onednn_draft *draft, uint32_t header)
{
    struct map_walk walk = {draft, draft->node_count};

    add_node(draft, header ? read_u64(draft->primitive.impl + header + MAP_ROOT) : 0);
    bpf_loop(ONEDNN_MAX_NODES, add_children, &walk, 0);
    return draft->node_count - walk.first;
}

static __noinline void locate_details(struct tt_onednn_draft *draft,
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
    draft->node_count = 0;
    draft->node_size = layout->map_node_size;
    primitive->node_counts[0] = locate_map(draft, layout->impl_maps[0]);
    primitive->node_counts[1] = locate_map(draft, layout->impl_maps[1]);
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
    *argument = (struct onednn_argument){given.number, md_size,
                                         draft->offers[index % ONEDNN_MAX_ARGS], index + 1};
    read_target(argument + 1, AT_MOST(md_size, ONEDNN_MD_WHOLE),
                given.memory + arguments->memory_md);
    draft->primitive.arguments_size += sizeof *argument + md_size;
    return 0;
}

/* An execution's frame keeps its arguments for the exit: the list, and then this. */
union kept {
    uint64_t bits;
    struct {
        uint64_t storage_vtable : 56; /* in the target */
        uint64_t count : 8;
    };
};

struct offering {
    const struct hit *hit;
    const struct tt_onednn_layout *layout;
    struct tt_onednn_draft *draft;
    uint64_t storage_vtable;
    bool backward, has_post_ops;
};

static long note_direction(uint32_t index, struct offering *offering)
{
    return offering->backward =
               offering->draft->given[index % ONEDNN_MAX_ARGS].number == ARG_DIFF + ARG_DST;
}

/* Inputs are read at the entry and outputs at the exit. Statistics may be either, and a post-op may
 * add to the destination. */
static long offer_argument(uint32_t index, struct offering *offering)
{
    const struct tt_onednn_layout *layout = offering->layout;
    const struct exec_arg *given = &offering->draft->given[index % ONEDNN_MAX_ARGS];
    const bool is_exit = offering->hit->site.role == SITE_EXIT;
    const bool is_due = onednn_is_output(given->number, offering->backward, is_exit) == is_exit ||
                        (given->number == ARG_DST && offering->has_post_ops);
    const uint64_t data = is_due && given->number != ARG_SCRATCHPAD
                              ? host_data(layout, given->memory, offering->storage_vtable)
                              : 0;
    struct tt_view *view = data ? contents_view(offering->hit, TT_KIND_EXEC) : NULL;
    int offer = OFFER_NOTHING;

    if (view) {
        offer = onednn_view_memory(view, given->memory + layout->memory_md, layout->md_rank, data);
        send_offer(offering->hit, view, offer, index + 1);
    }
    offering->draft->offers[index % ONEDNN_MAX_ARGS] = offer;
    return 0;
}

static __always_inline void offer_arguments(const struct hit *hit, struct tt_onednn_draft *draft,
                                            const struct tt_onednn_layout *layout, union kept kept)
{
    const uint64_t post_ops = draft->primitive.impl + layout->impl_post_ops;
    struct offering offering = {hit, layout, draft, kept.storage_vtable,
                                .has_post_ops = layout->impl_post_ops &&
                                                read_u64(post_ops) != read_u64(post_ops + 8)};

    bpf_loop(kept.count, note_direction, &offering, 0);
    bpf_loop(kept.count, offer_argument, &offering, 0);
}

/* Copies the arguments' descriptors. Those of a matmul or reorder are copied whole, since its
 * dimensions and strides may be known only at run time. */
static __always_inline void add_arguments(const struct hit *hit, struct tt_onednn_draft *draft,
                                          const struct tt_onednn_layout *layout,
                                          const struct tt_frame *frame)
{
    const union kept kept = {frame->saved[1]};
    const uint64_t count = AT_MOST(kept.count, ONEDNN_MAX_ARGS);
    struct arguments arguments = {draft, layout->memory_md,
                                  frame->components & (TT_MATMUL | TT_REORDER) ? ONEDNN_MD_WHOLE
                                                                               : ONEDNN_MD_HEAD};

    read_target(draft->given, count * sizeof *draft->given, frame->saved[0]);
    if (wants_elements() && layout->storage_data)
        offer_arguments(hit, draft, layout, kept);
    bpf_loop(count, add_argument, &arguments, 0);
}

static __always_inline void keep_arguments(struct tt_frame *frame, const struct pt_regs *regs,
                                           const struct tt_onednn_layout *layout)
{
    const int32_t given = (int32_t)ARG3(regs);
    const union kept kept = {.storage_vtable =
                                 onednn_load_address(PROBE_ADDRESS(regs), layout->execute) +
                                 layout->host_storage_vtable,
                             .count = AT_MOST(given < 0 ? 0 : given, ONEDNN_MAX_ARGS)};

    frame->saved[0] = ARG4(regs);
    frame->saved[1] = kept.bits;
}

struct long_record {
    struct record record;
    struct tt_onednn_draft *draft;
};

/* The draft's own bytes have been sent by now. */
static long copy_node(uint32_t index, struct long_record *copy)
{
    struct tt_onednn_draft *draft = copy->draft;
    const uint64_t size = AT_MOST(draft->node_size, ONEDNN_MAX_NODE_BYTES);

    read_target(draft->details, size, draft->nodes[index % ONEDNN_MAX_NODES]);
    record_put(&copy->record, draft->nodes_offset + index * size, draft->details, size);
    return 0;
}

/* For a record that outgrows the draft. Linux 6.1 refuses a function that leaves a pointer to its
 * stack as its result, so this one must keep the result that it has. */
static __noinline __attribute__((used)) int send_long(struct tt_onednn_draft *draft,
                                                      const struct hit *hit, struct tt_frame *frame,
                                                      uint8_t type, uint64_t python_stack)
{
    struct onednn_primitive *primitive = &draft->primitive;
    const uint32_t drafted = sizeof *primitive + AT_MOST(primitive->arguments_size, ARGUMENTS_ROOM);
    struct long_record copy = {.draft = draft};
    struct record *record = &copy.record;

    draft->node_count = primitive->node_counts[0] + primitive->node_counts[1];
    draft->nodes_offset =
        drafted + primitive->info_size + primitive->impl_size + primitive->post_ops_size;
    const uint32_t size = draft->nodes_offset + draft->node_count * draft->node_size;
    if (!(type == RECORD_OPEN ? span_reserve_open_with(record, hit, frame, size, python_stack)
                              : span_reserve_close(record, hit, frame, 0, size)))
        return 0;
    record_put(record, 0, primitive, drafted);
    record_copy(record, drafted, draft->info, primitive->info_size, ONEDNN_MAX_INFO);
    record_copy(record, drafted, ONEDNN_IMPL_COPY_START(primitive->impl), primitive->impl_size,
                ONEDNN_IMPL_BYTES);
    record_copy(record, drafted + primitive->impl_size, primitive->post_ops,
                primitive->post_ops_size, ONEDNN_MAX_POST_OPS);
    bpf_loop(draft->node_count, copy_node, &copy, 0);
    record_submit(record);
    return 0;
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
        keep_arguments(frame, regs, layout);
        draft->primitive.cut = (int32_t)ARG3(regs) > ONEDNN_MAX_ARGS;
        if (layout->memory_md)
            add_arguments(hit, draft, layout, frame);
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
    if (wants_elements() && frame->function == ONEDNN_EXECUTE && frame->state == FRAME_SENT &&
        !status && layout->storage_data && (draft = draft_begin(regs, layout, 0))) {
        add_arguments(hit, draft, layout, frame);
        draft_send(draft, hit, frame, RECORD_CLOSE);
        return;
    }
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

static __always_inline void enter_ukernel(const struct hit *hit, const struct pt_regs *regs,
                                          struct tt_frame *frame)
{
    struct tt_onednn_graph *draft = graph_draft();

    if (!draft)
        return;
    read_target(&draft->partition, ONEDNN_UKERNEL_BYTES, ARG1(regs));
    span_send(hit, frame, RECORD_OPEN, &draft->envelope, ONEDNN_UKERNEL_BYTES,
              ONEDNN_UKERNEL_BYTES);
}

/* One of these functions may call its sibling, or end by jumping to it. That is the same event. */
static __always_inline void enter_other(const struct hit *hit, const struct pt_regs *regs,
                                        const struct tt_onednn_layout *layout)
{
    const uint16_t function = hit->site.function;
    const uint64_t components = function >= ONEDNN_BRGEMM ? TT_UKERNEL : TT_GRAPH;
    struct tt_frame *outer = hit->stack ? top_frame(hit->stack) : NULL;
    const bool is_repeat = outer && outer->source == hit->site.source &&
                           outer->components == components && outer->function != function &&
                           outer->stack_pointer >= STACK_POINTER(regs);

    if (is_repeat && outer->stack_pointer == STACK_POINTER(regs)) {
        outer->function = function;
        return;
    }
    struct tt_frame *frame =
        span_push(hit, regs, function == ONEDNN_COMPILE ? TT_KIND_CREATE : TT_KIND_EXEC,
                  is_repeat ? 0 : components);
    if (!frame || frame->state == FRAME_SILENT)
        return;
    if (function >= ONEDNN_BRGEMM)
        enter_ukernel(hit, regs, frame);
    else
        enter_partition(hit, regs, layout, frame);
    span_start(frame);
}

static __always_inline void leave_other(const struct hit *hit, const struct pt_regs *regs,
                                        const struct tt_onednn_layout *layout, uint32_t status)
{
    struct tt_frame *frame = span_pop(hit, regs);

    if (frame && !(wants_elements() && frame->function < ONEDNN_BRGEMM &&
                   frame->state == FRAME_SENT && !status && leave_partition(hit, layout, frame)))
        span_close(hit, frame, RECORD_CLOSE, status);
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
    else if (hit.site.function >= ONEDNN_COMPILE && hit.site.role == SITE_ENTRY)
        enter_other(&hit, regs, layout);
    else if (hit.site.function >= ONEDNN_COMPILE)
        leave_other(&hit, regs, layout, register_at(regs, hit.site.result));
    else if (hit.site.role == SITE_ENTRY)
        enter(&hit, regs, layout);
    else
        leave(&hit, regs, layout, register_at(regs, hit.site.result));
    return 0;
}
