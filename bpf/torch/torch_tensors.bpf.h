/* Describes the tensors behind an operation's arguments and results. */
#pragma once

#include "common/contents.bpf.h"
#include "common/libstdcxx.bpf.h"
#include "common/spans.bpf.h"

#include "torch/torch.h"

#define MAX_TENSOR_BYTES (sizeof(struct torch_tensor) + sizeof(int64_t[2][TT_MAX_RANK]))
#define MAX_DETAILS 7104 /* some kernels give a task's storage no more than 8 KiB */
#define LAST_TENSOR (MAX_DETAILS - MAX_TENSOR_BYTES)
#define MAX_LIST 512 /* elements looked at, as some may be absent */

/* A record being built. It cannot be built in the ring, since its size is known only at the end. */
struct tt_torch_draft {
    struct torch_layout layout;
    uint64_t registers[TORCH_REGISTERS];
    uint64_t impl[TORCH_IMPL_BYTES / 8];
    uint64_t size;         /* of the details */
    uint32_t first_tensor; /* among them */
    uint32_t argument;     /* being added */
    uint64_t range_name_size;
    char range_name[TORCH_MAX_NAME];
    struct envelope envelope;
    union {
        struct {
            struct torch_call call;
            char details[MAX_DETAILS];
        };
        struct torch_node node;
        char label[TORCH_MAX_NAME]; /* of a range */
    };
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_torch_draft);
} tt_torch_drafts SEC(".maps");

static __always_inline struct tt_torch_draft *thread_draft(void)
{
    return bpf_task_storage_get(&tt_torch_drafts, bpf_get_current_task_btf(), NULL,
                                BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* So that an argument can be picked by its number, which the verifier allows only in a map. */
static __always_inline void keep_registers(struct tt_torch_draft *draft, const struct pt_regs *regs)
{
    draft->registers[0] = ARG1(regs);
    draft->registers[1] = ARG2(regs);
    draft->registers[2] = ARG3(regs);
    draft->registers[3] = ARG4(regs);
    draft->registers[4] = ARG5(regs);
    draft->registers[5] = ARG6(regs);
}

struct ivalue {
    uint64_t payload;
    uint32_t tag;
};

/* c10::IValue's first tags. The later ones differ between versions. */
enum { TAG_NONE, TAG_TENSOR, TAG_STORAGE, TAG_DOUBLE, TAG_COMPLEX, TAG_INT };

enum { LIST_REF_ARRAY, LIST_REF_LIST, LIST_REF_REFERENCES };

static __always_inline uint64_t impl_word(const struct tt_torch_draft *draft, uint32_t offset)
{
    return draft->impl[offset / 8 % (TORCH_IMPL_BYTES / 8)];
}

static __always_inline uint8_t impl_byte(const struct tt_torch_draft *draft, uint32_t offset)
{
    return impl_word(draft, offset) >> offset % 8 * 8;
}

/* False unless the sizes multiply to the tensor's own count of elements. */
static __always_inline bool copy_dims(const struct tt_torch_draft *draft, int64_t *dims,
                                      uint64_t rank)
{
    const struct torch_layout *layout = &draft->layout;
    uint64_t numel = 1;

    if (rank > TORCH_INLINE_RANK) {
        read_target(dims, 2 * AT_MOST(rank, TT_MAX_RANK) * sizeof *dims,
                    impl_word(draft, layout->sizes));
    } else {
        for (uint32_t i = 0; i < TORCH_INLINE_RANK; i++)
            dims[i] = (int64_t)impl_word(draft, layout->sizes + 8 * i);
        for (uint32_t i = 0; i < TORCH_INLINE_RANK; i++)
            dims[AT_MOST(rank, TORCH_INLINE_RANK) + i] =
                (int64_t)impl_word(draft, layout->strides + 8 * i);
    }
    for (uint32_t i = 0; i < TT_MAX_RANK && i < rank; i++)
        numel *= dims[i];
    return numel == impl_word(draft, layout->numel);
}

/* A quick test for contiguous strides. User space examines any others more closely. */
static __always_inline enum torch_order order_of(const int64_t *dims, uint64_t rank)
{
    const int64_t *strides = dims + AT_MOST(rank, TT_MAX_RANK);
    uint64_t inner = 1, differences = 0;

    for (uint64_t i = TT_MAX_RANK; i-- > 0;) {
        if (i < rank) {
            differences |= strides[i] ^ inner;
            inner *= dims[i];
        }
    }
    return differences ? ORDER_STRIDED : ORDER_CONTIGUOUS;
}

/* A global function, so that the verifier checks it once. An undefined tensor has no device. */
__noinline int tt_add_tensor(struct tt_torch_draft *draft, uint64_t impl)
{
    if (!draft || !impl || !draft->layout.size ||
        !read_target(draft->impl, draft->layout.size, impl) ||
        impl_byte(draft, draft->layout.has_device) != 1)
        return 0;

    const struct torch_layout *layout = &draft->layout;
    const uint8_t policy = impl_byte(draft, layout->policy);
    const uint64_t size = draft->size, rank = impl_word(draft, layout->rank);
    if (size > LAST_TENSOR) {
        draft->call.cut |= CUT_TENSORS;
        return 0;
    }
    struct torch_tensor *tensor = (void *)(draft->details + AT_MOST(size, LAST_TENSOR));
    *tensor = (struct torch_tensor){.dtype = impl_word(draft, layout->dtype),
                                    .device_type = (int8_t)impl_byte(draft, layout->device),
                                    .device_index = (int8_t)impl_byte(draft, layout->device + 1),
                                    .rank = TORCH_NO_SHAPE,
                                    .argument = draft->argument,
                                    .impl = impl};
    draft->call.cut |= rank > TT_MAX_RANK ? CUT_SHAPE : 0;
    draft->size += sizeof *tensor;
    if (rank > TT_MAX_RANK || policy & layout->custom_sizes ||
        !copy_dims(draft, tensor->dims, rank))
        return 0;
    tensor->rank = rank;
    tensor->order = policy & layout->custom_strides ? ORDER_OPAQUE : order_of(tensor->dims, rank);
    draft->size = size + torch_tensor_size(tensor);
    return 0;
}

enum element { ELEMENT_TENSOR, ELEMENT_REFERENCE, ELEMENT_IVALUE };

struct sequence {
    struct tt_torch_draft *draft;
    uint64_t address, count;
    uint64_t element;
};

static long add_element(uint32_t index, struct sequence *sequence)
{
    struct ivalue value = {.tag = TAG_TENSOR};

    if (sequence->element == ELEMENT_IVALUE)
        read_target(&value, sizeof value, sequence->address + index * sizeof value);
    else
        value.payload = read_u64(sequence->address + index * sizeof(uint64_t));
    if (sequence->element == ELEMENT_REFERENCE)
        value.payload = read_u64(value.payload);
    if (value.tag == TAG_TENSOR)
        tt_add_tensor(sequence->draft, value.payload);
    if (value.tag > TAG_TENSOR)
        return 1;
    if (index + 1 == MAX_LIST && sequence->count > MAX_LIST)
        sequence->draft->call.cut |= CUT_TENSORS;
    return sequence->draft->size > LAST_TENSOR && sequence->draft->call.cut & CUT_TENSORS;
}

static __always_inline void add_sequence(struct tt_torch_draft *draft, enum element element,
                                         struct std_vector range)
{
    const uint64_t bytes = range.end - range.begin;
    struct sequence sequence = {draft, range.begin, bytes / (element == ELEMENT_IVALUE ? 16 : 8),
                                element};

    if (range.begin < range.end)
        bpf_loop(sequence.count < MAX_LIST ? sequence.count : MAX_LIST, add_element, &sequence, 0);
}

static __always_inline struct std_vector read_vector(uint64_t address)
{
    struct std_vector vector;

    read_target(&vector, sizeof vector, address);
    return vector;
}

static __always_inline struct std_vector list_elements(struct tt_torch_draft *draft,
                                                       uint64_t list_impl)
{
    draft->call.cut |= draft->layout.storage ? 0 : CUT_TENSORS;
    return draft->layout.storage ? read_vector(list_impl + draft->layout.storage)
                                 : (struct std_vector){0};
}

__noinline int tt_add_operand(struct tt_torch_draft *draft, uint32_t kind, uint64_t word,
                              uint64_t next)
{
    struct std_vector range = {word, next};
    enum element element = ELEMENT_TENSOR;

    if (!draft)
        return 0;
    if (kind == OPERAND_IMPL || kind == OPERAND_TENSOR)
        return tt_add_tensor(draft, kind == OPERAND_IMPL ? word : read_u64(word));
    if (kind == OPERAND_OPTIONAL)
        return (uint8_t)read_u32(word + draft->layout.optional_flag) == 1
                   ? tt_add_tensor(draft, read_u64(word + draft->layout.optional_value))
                   : 0;
    if (kind == OPERAND_LIST_REF) {
        const uint32_t tag = read_u32(word + sizeof range);
        range = read_vector(word);
        kind = tag == LIST_REF_ARRAY ? OPERAND_ARRAY : tag == LIST_REF_LIST ? OPERAND_LIST : kind;
        if (tag > LIST_REF_REFERENCES)
            return 0;
    }
    if (kind == OPERAND_ARRAY) {
        range.end = range.begin + range.end * sizeof(uint64_t);
    } else if (kind == OPERAND_LIST) {
        range = list_elements(draft, read_u64(range.begin));
        element = ELEMENT_IVALUE;
    } else if (kind == OPERAND_LIST_REF) {
        range = read_vector(range.begin);
        element = ELEMENT_REFERENCE;
    }
    add_sequence(draft, element, range);
    return 0;
}

#define LOWEST_ADDRESS 4096

/* Adds an IValue's tensors, or notes a true bool. The tags of lists vary by version, so any pointer
 * is tried as a list; anything else has no vector there, or no tensor tags in it. */
__noinline int tt_add_ivalue(struct tt_torch_draft *draft, uint64_t address)
{
    struct ivalue value;

    if (!draft || !read_target(&value, sizeof value, address))
        return 0;
    if (value.tag == TAG_TENSOR)
        tt_add_tensor(draft, value.payload);
    else if (value.tag > TAG_INT && value.payload >= LOWEST_ADDRESS)
        add_sequence(draft, ELEMENT_IVALUE, list_elements(draft, value.payload));
    else if (value.tag > TAG_INT && (uint8_t)value.payload && draft->argument < 32)
        draft->call.true_flags |= 1U << draft->argument;
    return 0;
}

#define SIZE_OF(name, size) size,

static const uint8_t dtype_sizes[] = {TORCH_DTYPES(SIZE_OF)};

enum { SCALAR_HALF = 5, SCALAR_FLOAT, SCALAR_DOUBLE, SCALAR_BFLOAT16 = 15 };

static const uint8_t float_dtypes[sizeof dtype_sizes] = {[SCALAR_HALF] = TT_F16,
                                                         [SCALAR_FLOAT] = TT_F32,
                                                         [SCALAR_DOUBLE] = TT_F64,
                                                         [SCALAR_BFLOAT16] = TT_BF16};

#define MAX_WRAPPERS 8
#define TYPE_AND_DEVICE 0xffffffffff /* of the word at `dtype` */

static __always_inline bool is_alike(const struct torch_layout *layout, uint64_t one,
                                     uint64_t other)
{
    return !((read_u64(one + layout->dtype) ^ read_u64(other + layout->dtype)) & TYPE_AND_DEVICE) &&
           read_u64(one + layout->numel) == read_u64(other + layout->numel) &&
           read_u64(one + layout->rank) == read_u64(other + layout->rank);
}

/* The tensor inside one of torch.func's wrappers, or 0. It is the first field after the TensorImpl,
 * which ends with the type and device, a word of flags in some versions, and the dispatch keys. */
__noinline uint64_t tt_wrapped_tensor(const struct tt_torch_draft *draft, uint64_t wrapper)
{
    for (uint32_t words = 2; draft && words <= 3; words++) {
        const uint64_t inner = read_u64(wrapper + draft->layout.dtype + words * sizeof inner);
        if (is_alike(&draft->layout, wrapper, inner))
            return inner;
    }
    return 0;
}

/* The address of the first element, or 0. A wrapper has no storage of its own. */
__noinline uint64_t tt_tensor_data(const struct tt_torch_draft *draft, uint64_t impl,
                                   uint64_t element_size)
{
    for (uint32_t i = 0; draft && impl && i <= MAX_WRAPPERS; i++) {
        const uint64_t storage = read_u64(impl + draft->layout.storage);
        if (storage) {
            const uint64_t start = read_u64(storage + draft->layout.data);
            return start ? start + read_u64(impl + draft->layout.storage_offset) * element_size : 0;
        }
        impl = tt_wrapped_tensor(draft, impl);
    }
    return 0;
}

/* Points the view at the tensor at `offset` in the details. Gives the next tensor's offset. */
__noinline uint32_t tt_view_tensor(struct tt_view *view, const struct tt_torch_draft *draft,
                                   uint64_t offset)
{
    if (!view || !draft || offset > LAST_TENSOR)
        return MAX_DETAILS;

    const struct torch_layout *layout = &draft->layout;
    const struct torch_tensor *tensor =
        (const void *)(draft->details + AT_MOST(offset, LAST_TENSOR));
    const uint64_t rank = tensor->rank, dtype = tensor->dtype;
    view->element_size = 0;
    if (rank <= TT_MAX_RANK && dtype < sizeof dtype_sizes && tensor->device_type == TORCH_CPU &&
        tensor->order != ORDER_OPAQUE && layout->storage) {
        view->element_size = dtype_sizes[AT_MOST(dtype, sizeof dtype_sizes - 1)];
        view->dtype = float_dtypes[AT_MOST(dtype, sizeof dtype_sizes - 1)];
        view->data = tt_tensor_data(draft, tensor->impl, view->element_size);
        view->rank = rank;
        view->strided = tensor->order == ORDER_STRIDED;
        for (uint32_t i = 0; i < TT_MAX_RANK; i++) {
            view->shape[i] = tensor->dims[i];
            view->strides[i] = tensor->dims[AT_MOST(rank, TT_MAX_RANK) + i];
        }
    }
    return offset + torch_tensor_size(tensor);
}

struct sending {
    const struct hit *hit;
    struct tt_view *view;
    const struct tt_torch_draft *draft;
    uint64_t offset;
};

static long send_next(uint32_t index, struct sending *sending)
{
    if (sending->offset >= sending->draft->size)
        return 1;
    sending->offset = tt_view_tensor(sending->view, sending->draft, sending->offset);
    if (sending->view->element_size)
        contents_send(sending->hit, index + 1);
    return 0;
}

static __always_inline void send_contents(const struct tt_torch_draft *draft, const struct hit *hit)
{
    struct sending sending = {hit, contents_view(hit, TT_KIND_EXEC), draft, draft->first_tensor};

    if (sending.view)
        bpf_loop(MAX_DETAILS / sizeof(struct torch_tensor), send_next, &sending, 0);
}
