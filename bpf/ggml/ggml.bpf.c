/* The ggml adapter.
 *
 * A CPU node has no function of its own to span: it starts at a hook that every node passes, and
 * ends where the next one starts or the graph ends. Of the threads that share its work, the one
 * that called ggml_graph_compute() reports it.
 *
 * The back ends' libraries lack the names of operations, so nodes are sent in the name of the
 * libggml-base that the thread last called. */
#include "ggml/ggml_scans.bpf.h"

/* The numbering of each libggml-base, by source id. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1024);
    __type(key, uint32_t);
    __type(value, struct tt_ggml_numbering);
} tt_ggml_dialects SEC(".maps");

#define MAX_TENSORS (GGML_MAX_SOURCES + 2)

struct tt_ggml_thread {
    uint32_t base; /* the source id of the libggml-base that it last called */
    uint32_t tensor_count;
    uint64_t tensors[MAX_TENSORS]; /* addresses of the tensors in the next record */
    struct pending_output pending;
    struct ggml_tensor node, other; /* copies */
    struct envelope envelope;       /* from here on, that record as it goes into the ring */
    struct ggml_tensor_info infos[MAX_TENSORS];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_ggml_thread);
} tt_ggml_threads SEC(".maps");

static __always_inline struct tt_ggml_thread *this_thread(uint64_t flags)
{
    return bpf_task_storage_get(&tt_ggml_threads, bpf_get_current_task_btf(), NULL, flags);
}

static __always_inline const struct tt_ggml_numbering *
numbering_of(const struct tt_ggml_thread *thread)
{
    return bpf_map_lookup_elem(&tt_ggml_dialects, &thread->base);
}

static __always_inline void announce(const struct hit *hit)
{
    struct tt_ggml_thread *thread = this_thread(BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (thread)
        thread->base = hit->site.source;
}

static __always_inline bool is_frame_of(const struct tt_frame *frame, uint32_t source,
                                        uint32_t function)
{
    return frame && frame->source == source && frame->function == function;
}

static __always_inline void add_info(struct tt_ggml_thread *thread, uint64_t address,
                                     const struct ggml_tensor *tensor)
{
    const uint64_t index = AT_MOST(thread->tensor_count++, MAX_TENSORS - 1);
    struct ggml_tensor_info *info = &thread->infos[index];

    thread->tensors[index] = address;
    info->head = tensor->head;
    __builtin_memcpy(info->name, __builtin_assume_aligned(tensor->name, 8), sizeof info->name);
    info->slot = 0;
}

/* A global function, so that the verifier checks it once. */
__noinline int ggml_add_tensor(struct tt_ggml_thread *thread, uint64_t address)
{
    if (thread && address) {
        read_target(&thread->other, sizeof thread->other, address);
        add_info(thread, address, &thread->other);
    }
    return 0;
}

/* Describes the sources of the node in thread->node, then the node itself. `absorbed` is a source
 * that was fused into the node, or 0. Gives the payload's size. */
static __noinline uint32_t gather_tensors(struct tt_ggml_thread *thread, uint64_t node,
                                          uint64_t absorbed)
{
    const uint64_t absorbed_input = absorbed ? read_u64(FIELD(absorbed, sources)) : 0;

    thread->tensor_count = 0;
    for (uint32_t i = 0; i < GGML_MAX_SOURCES; i++) {
        const uint64_t source = thread->node.sources[i];
        if (source)
            ggml_add_tensor(thread, source == absorbed ? absorbed_input : source);
    }
    if (absorbed)
        ggml_add_tensor(thread, absorbed);
    add_info(thread, node, &thread->node);
    return thread->tensor_count * sizeof(struct ggml_tensor_info);
}

static __always_inline void send_inputs(const struct hit *hit, struct tt_ggml_thread *thread,
                                        const struct tt_ggml_numbering *numbering, uint32_t count)
{
    for (uint32_t i = 0; i < GGML_MAX_SOURCES && i < count; i++)
        thread->infos[i].slot =
            send_values(hit, numbering, thread->tensors[i], i + 1, &thread->pending);
}

static __always_inline void close_node(const struct hit *hit, const struct tt_ggml_thread *thread,
                                       const struct tt_frame *frame)
{
    const struct tt_ggml_numbering *numbering = wants_values(hit) ? numbering_of(thread) : NULL;
    const uint32_t slot = numbering && frame->state == FRAME_SENT
                              ? send_values(hit, numbering, frame->saved[0], 1, &thread->pending)
                              : 0;

    span_close(hit, frame, RECORD_CLOSE, slot);
}

/* Closes the thread's open node, if any. Gives the frame of the CPU graph that the thread is
 * computing in this library, or NULL. */
static __always_inline struct tt_frame *end_node(const struct hit *hit, const struct pt_regs *regs,
                                                 const struct tt_ggml_thread *thread)
{
    struct tt_stack *stack = hit->stack;

    if (!stack)
        return NULL;
    span_unwind(hit, stack, STACK_POINTER(regs));
    struct tt_frame *frame = top_frame(stack);
    if (is_frame_of(frame, thread->base, GGML_NODE) ||
        is_frame_of(frame, thread->base, GGML_FUSED_NODE)) {
        close_node(hit, thread, frame);
        stack->depth--;
        frame = top_frame(stack);
    }
    return is_frame_of(frame, hit->site.source, GGML_CPU_GRAPH) ? frame : NULL;
}

/* ggml_cpu_extra_compute_forward(params, node), or ..._fused(params, absorbed, node). */
static __always_inline void start_node(struct hit *hit, const struct pt_regs *regs,
                                       struct tt_ggml_thread *thread)
{
    const uint64_t first = ARG2(regs), second = ARG3(regs);
    const bool fused = hit->site.function == GGML_FUSED_NODE;
    const uint64_t node = fused ? second : first;

    if (hit->control->filter.find)
        scan_before_writing(hit, ARG1(regs), node, thread ? &thread->pending.before : NULL);
    if (!thread)
        return;
    if (wants_values(hit))
        find_pending_output(&thread->pending.extent, ARG1(regs), node);
    const struct tt_frame *graph = end_node(hit, regs, thread);
    const struct tt_ggml_numbering *numbering = numbering_of(thread);
    if (!graph || !numbering)
        return;
    hit->site.source = thread->base;
    read_target(&thread->node, sizeof thread->node, node);
    const uint32_t op = fused ? read_u32(FIELD(first, head.op)) : thread->node.head.op;
    struct tt_frame *frame = span_push(hit, regs, TT_KIND_EXEC, ggml_components(numbering, op));
    if (!frame)
        return;
    /* The node lasts beyond the hook's return. With the graph's stack pointer, its frame is not
     * unwound by later calls. */
    frame->stack_pointer = graph->stack_pointer;
    if (frame->state == FRAME_SILENT)
        return;
    frame->saved[0] = node;
    const uint32_t size = gather_tensors(thread, node, fused ? first : 0);
    if (wants_values(hit))
        send_inputs(hit, thread, numbering, thread->tensor_count - 1 - fused);
    span_send(hit, frame, RECORD_OPEN, &thread->envelope, size, sizeof thread->infos);
    span_start(frame);
}

struct listing {
    struct hit hit;
    struct tt_ggml_thread *thread;
    const struct tt_ggml_numbering *numbering;
    uint64_t nodes;
};

static long list_node(uint32_t index, struct listing *listing)
{
    const struct hit *hit = &listing->hit;
    struct tt_ggml_thread *thread = listing->thread;
    const uint64_t node = read_u64(listing->nodes + index * sizeof node);

    read_target(&thread->node, sizeof thread->node, node);
    const uint64_t components = ggml_components(listing->numbering, thread->node.head.op);
    if (components == TT_VIEW ||
        !filter_accepts(&hit->control->filter, TT_KIND_EXEC, components, 0, 0) ||
        listing->numbering->required_flags & ~thread->node.flags)
        return 0;
    thread->envelope = envelope_for(hit, RECORD_POINT, gather_tensors(thread, node, 0));
    if (!record_send(hit, &thread->envelope, sizeof thread->infos, false))
        count_lost(hit, 1);
    return 0;
}

/* Back ends other than the CPU have no hook for each node. Their nodes are listed after the graph
 * is done or queued, so that listing does not delay the device. */
static __always_inline void list_nodes(const struct hit *hit, struct tt_ggml_thread *thread,
                                       uint64_t address)
{
    struct listing listing = {*hit, thread, numbering_of(thread), 0};
    struct ggml_graph graph;

    if (!listing.numbering || !read_target(&graph, sizeof graph, address))
        return;
    listing.hit.site.source = thread->base;
    listing.nodes = graph.nodes;
    bpf_loop((uint32_t)graph.node_count < GGML_MAX_NODES ? graph.node_count : GGML_MAX_NODES,
             list_node, &listing, 0);
}

/* The CPU's share of a scheduled graph gets no span of its own. */
static __always_inline bool is_cpu_split(const struct tt_frame *frame)
{
    const struct tt_ggml_thread *thread = this_thread(0);
    struct tt_stack *stack = thread_stack(0);

    return frame->function == GGML_CPU_GRAPH && thread && stack &&
           is_frame_of(frame_at(stack, (uint64_t)frame->level - 1), thread->base, GGML_SCHEDULE);
}

/* ggml_graph_compute(graph, plan), and for the others (owner, graph). */
static __always_inline void start_graph(const struct hit *hit, const struct pt_regs *regs)
{
    uint64_t first = ARG1(regs), second = ARG2(regs);
    struct tt_frame *frame = span_push(hit, regs, TT_KIND_EXEC, TT_GRAPH);
    struct record record;

    if (!frame)
        return;
    if (is_cpu_split(frame))
        frame->state = FRAME_SILENT;
    frame->saved[0] = hit->site.function == GGML_CPU_GRAPH ? first : second;
    if (span_reserve_open(&record, hit, frame, sizeof(uint32_t))) {
        uint32_t count = read_u32(frame->saved[0] + offsetof(struct ggml_graph, node_count));
        record_put(&record, 0, &count, sizeof count);
        record_submit(&record);
    }
    span_start(frame);
}

static __always_inline void end_graph(const struct hit *hit, const struct pt_regs *regs,
                                      struct tt_ggml_thread *thread)
{
    const uint32_t status = register_at(regs, hit->site.result);

    if (thread && hit->site.function == GGML_CPU_GRAPH) {
        thread->pending.extent = (struct extent){0};
        end_node(hit, regs, thread);
    }
    const struct tt_frame *frame = span_pop(hit, regs);
    if (!frame)
        return;
    if (thread && hit->site.function >= GGML_SPLIT && !status)
        list_nodes(hit, thread, frame->saved[0]);
    span_close(hit, frame, RECORD_CLOSE, status);
}

PROBE int tt_ggml(struct pt_regs *regs)
{
    struct hit hit;

    if (!hit_init(&hit, regs) || !condition_holds(regs, hit.site.condition))
        return 0;
    if (hit.site.function == GGML_ANNOUNCE || hit.site.function == GGML_SCHEDULE)
        announce(&hit);
    struct tt_ggml_thread *thread = this_thread(0);
    if (hit.site.role == SITE_ENTRY)
        start_graph(&hit, regs);
    else if (hit.site.role == SITE_EXIT)
        end_graph(&hit, regs, thread);
    else if (hit.site.function != GGML_ANNOUNCE)
        start_node(&hit, regs, thread);
    return 0;
}
