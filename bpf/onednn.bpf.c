/* The oneDNN adapter. It copies what describes a primitive while the probe fires, since PyTorch
 * frees primitives at once: oneDNN's own info string where there is one, else the whole object. */
#include "spans.bpf.h"

#include "onednn.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1024);
    __type(key, uint32_t);
    __type(value, struct tt_onednn_layout);
} tt_onednn_files SEC(".maps");

struct std_string {
    uint64_t text, size, capacity;
};

struct exec_arg {
    int32_t number;
    uint64_t memory;
};

struct description {
    struct onednn_primitive primitive;
    uint64_t info, args;
};

#define INFO_SEARCH_WORDS 256
#define SHORTEST_INFO 24

struct info_search {
    struct tt_onednn_layout *layout;
    uint64_t impl;
};

/* The info string is the one after the kind that starts with an engine. The loader checks more. */
static long try_info_at(uint32_t word, struct info_search *search)
{
    const uint32_t offset = (search->layout->impl_kind & ~7U) + word * 8;
    struct std_string string;
    char start[4];

    read_target(&string, sizeof string, search->impl + offset);
    if (string.size < SHORTEST_INFO || string.size > string.capacity || string.capacity >> 24 ||
        !read_target(start, sizeof start, string.text))
        return 0;
    if ((start[0] != 'c' && start[0] != 'g') || start[1] != 'p' || start[2] != 'u')
        return 0;
    search->layout->impl_info = offset;
    return 1;
}

struct star_search {
    uint64_t text, size, found;
};

static long try_star_at(uint32_t block, struct star_search *search)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t words[8] = {};

    read_target(words, AT_MOST(search->size - block * sizeof words, sizeof words),
                search->text + block * sizeof words);
    for (int i = 0; i < 8; i++) {
        const uint64_t zero_at_star = words[i] ^ ones * '*';
        search->found |= (zero_at_star - ones) & ~zero_at_star & ones * 0x80;
    }
    return search->found != 0;
}

/* A star stands for a dimension or stride that only the arguments know. */
static __always_inline bool has_runtime_dims(const struct description *description)
{
    struct star_search search = {description->info, description->primitive.info_size, 0};

    bpf_loop((search.size + 63) / 64, try_star_at, &search, 0);
    return search.found;
}

static __always_inline void identify_primitive(struct description *description,
                                               const struct pt_regs *regs,
                                               const struct tt_onednn_layout *layout, uint64_t desc)
{
    const uint64_t impl = read_u64(desc + layout->desc_impl);

    *description = (struct description){.primitive = {.probe_address = PROBE_ADDRESS(regs),
                                                      .impl = impl,
                                                      .kind = read_u32(impl + layout->impl_kind)}};
}

static __noinline void locate_details(struct description *description,
                                      struct tt_onednn_layout *layout)
{
    struct onednn_primitive *primitive = &description->primitive;
    struct info_search search = {layout, primitive->impl};
    struct std_string info = {};
    uint64_t vector[2] = {};

    if (!primitive->kind)
        return;
    if (layout->has_info && !layout->impl_info)
        bpf_loop(INFO_SEARCH_WORDS, try_info_at, &search, 0);
    if (layout->impl_info)
        read_target(&info, sizeof info, primitive->impl + layout->impl_info);
    if (info.size && info.size <= ONEDNN_MAX_INFO) {
        description->info = info.text;
        primitive->info_size = info.size;
        return;
    }
    primitive->impl_size = ONEDNN_IMPL_BYTES;
    if (layout->impl_post_ops)
        read_target(vector, sizeof vector, primitive->impl + layout->impl_post_ops);
    primitive->post_ops = vector[0];
    if (vector[1] - vector[0] <= ONEDNN_MAX_POST_OPS)
        primitive->post_ops_size = vector[1] - vector[0];
}

static __always_inline uint32_t argument_size(const struct onednn_primitive *primitive)
{
    return sizeof(uint64_t) + primitive->md_size;
}

static __always_inline uint32_t payload_size(const struct onednn_primitive *primitive)
{
    return sizeof *primitive + ((primitive->info_size + 7) & ~7U) +
           primitive->arg_count * argument_size(primitive) + primitive->impl_size +
           primitive->post_ops_size;
}

struct arguments {
    struct record *record;
    const struct description *description;
    uint32_t offset, memory_md;
};

static long write_argument(uint32_t index, const struct arguments *arguments)
{
    const struct description *description = arguments->description;
    const uint32_t offset = arguments->offset + index * argument_size(&description->primitive);
    struct exec_arg arg;

    read_target(&arg, sizeof arg, description->args + index * sizeof arg);
    record_put(arguments->record, offset, &arg, sizeof(uint64_t));
    record_copy(arguments->record, offset + sizeof(uint64_t), arg.memory + arguments->memory_md,
                description->primitive.md_size, ONEDNN_MD_WHOLE);
    return 0;
}

static __always_inline void write_description(struct record *record,
                                              struct description *description,
                                              const struct tt_onednn_layout *layout)
{
    struct onednn_primitive *primitive = &description->primitive;
    uint32_t offset = sizeof *primitive;

    record_put(record, 0, primitive, sizeof *primitive);
    record_copy(record, offset, description->info, primitive->info_size, ONEDNN_MAX_INFO);
    offset += (primitive->info_size + 7) & ~7U;
    bpf_loop(primitive->arg_count, write_argument,
             &(struct arguments){record, description, offset, layout->memory_md}, 0);
    offset += primitive->arg_count * argument_size(primitive);
    record_copy(record, offset, ONEDNN_IMPL_COPY_START(primitive->impl), primitive->impl_size,
                ONEDNN_IMPL_BYTES);
    record_copy(record, offset + primitive->impl_size, primitive->post_ops,
                primitive->post_ops_size, ONEDNN_MAX_POST_OPS);
}

static __always_inline void add_arguments(struct description *description,
                                          const struct pt_regs *regs, uint64_t components)
{
    struct onednn_primitive *primitive = &description->primitive;
    const int32_t count = (int32_t)ARG3(regs);
    const bool may_vary = components & (TT_MATMUL | TT_REORDER);

    description->args = ARG4(regs);
    primitive->cut = count > ONEDNN_MAX_ARGS;
    primitive->arg_count = count < 0 ? 0 : primitive->cut ? ONEDNN_MAX_ARGS : count;
    primitive->md_size = may_vary && (!primitive->info_size || has_runtime_dims(description))
                             ? ONEDNN_MD_WHOLE
                             : ONEDNN_MD_HEAD;
}

/* dnnl_primitive_execute(primitive, stream, count, args), dnnl_primitive_create(&primitive, desc).
 * A create is described at its exit, by when the info string exists. */
static __always_inline void enter(const struct hit *hit, struct pt_regs *regs,
                                  struct tt_onednn_layout *layout)
{
    const bool execute = hit->site.function == ONEDNN_EXECUTE;
    const uint64_t first = ARG1(regs), second = ARG2(regs);
    struct description description;
    struct record record;

    identify_primitive(&description, regs, layout,
                       execute ? read_u64(first + layout->primitive_desc) : second);
    struct tt_frame *frame = span_push(hit, regs, execute ? TT_KIND_EXEC : TT_KIND_CREATE,
                                       onednn_components(layout, description.primitive.kind));
    if (!frame || frame->state == FRAME_SILENT)
        return;
    frame->saved[0] = first;
    if (execute) {
        locate_details(&description, layout);
        if (layout->memory_md)
            add_arguments(&description, regs, frame->components);
    }
    if (span_reserve_open(&record, hit, frame, payload_size(&description.primitive))) {
        write_description(&record, &description, layout);
        record_submit(&record);
    }
    span_start(frame);
}

/* create_primitive_iface(this, &pair) leaves the cache state after the pair's pointer. The pair is
 * gone by the create's exit, so saved[1] holds its address and then, in its place, the state. */
static __always_inline void note_cache_state(const struct hit *hit, const struct pt_regs *regs)
{
    struct tt_stack *stack = thread_stack(0);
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
    const struct tt_frame *frame = span_pop(hit, regs);
    struct description description;
    struct record record;

    if (!frame)
        return;
    report_failure(hit, frame->components, status);
    if (frame->function != ONEDNN_CREATE || frame->state != FRAME_SENT || status) {
        if (span_reserve_close(&record, hit, frame, RECORD_CLOSE, status, 0))
            record_submit(&record);
        return;
    }
    identify_primitive(&description, regs, layout,
                       read_u64(read_u64(frame->saved[0]) + layout->primitive_desc));
    locate_details(&description, layout);
    description.primitive.cache_state = frame->saved[1] <= 0x100 ? frame->saved[1] : 0;
    if (span_reserve_close(&record, hit, frame, RECORD_CLOSE, 0,
                           payload_size(&description.primitive))) {
        write_description(&record, &description, layout);
        record_submit(&record);
    }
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
    else if (hit.site.function == ONEDNN_LOOK_UP)
        note_cache_state(&hit, regs);
    else if (hit.site.role == SITE_ENTRY)
        enter(&hit, regs, layout);
    else
        leave(&hit, regs, layout, register_at(regs, hit.site.result));
    return 0;
}
