/* The collectives, sends and receives of PyTorch's gloo process groups. */
#include "torch/torch_tensors.bpf.h"

#include "c10d/c10d.h"

#define MAX_OUTPUT_LISTS 64
#define VECTOR_BYTES 24

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1024);
    __type(key, uint32_t);
    __type(value, struct tt_c10d_file);
} tt_c10d_files SEC(".maps");

/* Not the drafts of PyTorch's own adapter, since operations run while one of these is kept. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_torch_draft);
} tt_c10d_drafts SEC(".maps");

static __always_inline struct c10d_work *work_in(struct tt_torch_draft *draft)
{
    return (void *)draft->details;
}

static __always_inline void add_vector(struct tt_torch_draft *draft, uint64_t address)
{
    const struct std_vector tensors = read_vector(address);

    tt_add_operand(draft, OPERAND_VECTOR, tensors.begin, tensors.end);
}

static long add_output_list(uint32_t index, struct sequence *lists)
{
    add_vector(lists->draft, lists->address + (uint64_t)index * VECTOR_BYTES);
    return 0;
}

static __always_inline uint64_t argument(const struct tt_torch_draft *draft,
                                         const struct pt_regs *regs, uint64_t word)
{
    return word < TORCH_REGISTERS ? draft->registers[AT_MOST(word, TORCH_REGISTERS - 1)]
                                  : read_u64(STACK_ARGS(regs) + 8 * (word - TORCH_REGISTERS));
}

/* The inputs are an optional<vector<Tensor>>, and the outputs a vector<vector<Tensor>>. */
static __always_inline void describe_collective(struct tt_torch_draft *draft,
                                                const struct pt_regs *regs,
                                                const struct tt_c10d_file *file)
{
    struct c10d_work *work = work_in(draft);

    keep_registers(draft, regs);
    work->address = ARG1(regs);
    read_text(work->title, sizeof work->title, argument(draft, regs, file->title_word));

    const uint64_t inputs = argument(draft, regs, file->title_word + 1);
    const uint64_t value = file->tensors.optional_value;
    if ((uint8_t)read_u32(inputs + (value ? 0 : VECTOR_BYTES)) == 1)
        add_vector(draft, inputs + value);
    work->inputs_end = draft->size;

    const struct std_vector outputs = read_vector(argument(draft, regs, file->outputs_word));
    const uint64_t count = (outputs.end - outputs.begin) / VECTOR_BYTES;
    struct sequence lists = {draft, .address = outputs.begin};
    draft->call.cut |= count > MAX_OUTPUT_LISTS ? CUT_TENSORS : 0;
    bpf_loop(count < MAX_OUTPUT_LISTS ? count : MAX_OUTPUT_LISTS, add_output_list, &lists, 0);
}

static __always_inline void describe_entry(struct tt_torch_draft *draft, const struct pt_regs *regs,
                                           const struct tt_c10d_file *file)
{
    struct c10d_work *work = work_in(draft);
    struct std_string name;

    keep_registers(draft, regs);
    work->seq = argument(draft, regs, file->entry_seq_word);
    read_string(&name, argument(draft, regs, file->entry_name_word), file->group.old_strings);
    read_target(work->title, AT_MOST(name.size, sizeof work->title), name.text);
    add_vector(draft, argument(draft, regs, file->entry_name_word + 1));
    work->inputs_end = draft->size;
    add_vector(draft, argument(draft, regs, file->entry_name_word + 2));
}

/* The arguments are (result, group, tensors, peer). */
static __always_inline void describe_transfer(struct tt_torch_draft *draft,
                                              const struct pt_regs *regs)
{
    struct c10d_work *work = work_in(draft);

    work->group = ARG2(regs);
    work->peer = (int32_t)ARG4(regs);
    add_vector(draft, ARG3(regs));
    if (work->described_by == C10D_SEND)
        work->inputs_end = draft->size;
}

static __always_inline void describe(struct tt_torch_draft *draft, const struct hit *hit,
                                     const struct pt_regs *regs, const struct tt_c10d_file *file)
{
    struct c10d_work *work = work_in(draft);
    const uint32_t function = hit->site.function;

    if (function == C10D_ENTRY && !work->is_in_hook)
        return;
    if (function == C10D_COLLECTIVE && work->described_by == C10D_ENTRY) {
        work->address = ARG1(regs);
        return;
    }
    draft->layout = file->tensors;
    draft->call = (struct torch_call){0};
    draft->size = sizeof *work;
    *work = (struct c10d_work){
        .start_ns = hit->time_ns, .described_by = function, .inputs_end = sizeof *work};
    if (function == C10D_COLLECTIVE)
        describe_collective(draft, regs, file);
    else if (function == C10D_ENTRY)
        describe_entry(draft, regs, file);
    else
        describe_transfer(draft, regs);
}

static __noinline void add_group(struct c10d_work *work, const struct group_layout *layout)
{
    struct std_string name;

    work->rank = (int32_t)read_u32(work->group + layout->rank);
    work->size = (int32_t)read_u32(work->group + layout->size);
    if (work->described_by != C10D_ENTRY)
        work->seq = read_u32(work->group + layout->counter);
    if (layout->name && read_string(&name, work->group + layout->name, layout->old_strings))
        read_target(work->group_name, AT_MOST(name.size, sizeof work->group_name), name.text);
}

/* Work that was described before this trace or window began is not part of it. */
static __always_inline void submit(struct tt_torch_draft *draft, const struct hit *hit,
                                   const struct pt_regs *regs, const struct tt_c10d_file *file)
{
    struct c10d_work *work = work_in(draft);

    if (work->is_submitted ||
        (work->start_ns < hit->control->since_ns && !hit->control->beside_samples))
        return;
    if (hit->site.function == C10D_ENQUEUE && work->address == read_u64(ARG2(regs))) {
        work->group = ARG1(regs);
        work->start_ns = hit->time_ns;
    } else if (hit->site.function == C10D_TRANSFER && work->group) {
        work->address = ARG1(regs);
    } else {
        return;
    }
    add_group(work, &file->group);
    draft->envelope = envelope_for(hit, RECORD_POINT, sizeof draft->call + draft->size);
    draft->envelope.call.result = work->address;
    draft->envelope.python_stack = has_python_stack(hit->stack) ? 0 : python_stack(hit);
    if (!record_send(hit, &draft->envelope, sizeof draft->call + MAX_DETAILS, false))
        count_lost(hit, 1);
    work->is_submitted = true;
}

static __always_inline void complete(struct tt_torch_draft *draft, const struct hit *hit,
                                     const struct pt_regs *regs)
{
    draft->envelope = envelope_for(hit, RECORD_POINT, 0);
    draft->envelope.call.result = ARG1(regs);
    draft->envelope.call.start_ns = hit->site.function == C10D_FINISH && read_u64(ARG2(regs));
    record_send(hit, &draft->envelope, 0, true);
}

PROBE int tt_c10d(struct pt_regs *regs)
{
    struct hit hit;

    if (!hit_init_lasting(&hit, regs))
        return 0;
    const uint32_t source = hit.site.source, function = hit.site.function;
    const struct tt_c10d_file *file = bpf_map_lookup_elem(&tt_c10d_files, &source);
    struct tt_torch_draft *draft = bpf_task_storage_get(&tt_c10d_drafts, bpf_get_current_task_btf(),
                                                        NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!file || !draft)
        return 0;
    if (function >= C10D_SUCCESS)
        complete(draft, &hit, regs);
    else if (function >= C10D_ENQUEUE)
        submit(draft, &hit, regs, file);
    else if (function >= C10D_BEFORE_HOOK)
        *work_in(draft) = (struct c10d_work){.is_in_hook = function == C10D_BEFORE_HOOK};
    else
        describe(draft, &hit, regs, file);
    return 0;
}
