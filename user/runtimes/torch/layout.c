#include "runtimes/torch/layout.h"

#include "target/symbols.h"

#include <string.h>

#define SIZE_ACCESSOR "_ZN2at6native4sizeERKNS_6TensorEl"
#define STRIDE_ACCESSOR "_ZN2at6native6strideERKNS_6TensorEl"
#define IS_FLOATING_ACCESSOR "_ZN2at6native17is_floating_pointERKNS_6TensorE"
#define DATA_ACCESSOR "_ZNK2at10TensorBase8data_ptrIfEEPT_v"

enum { DTYPE_LONG = 4, DTYPE_FLOAT = 6 };

/* The fake memory. Each word of the TensorImpl points to a heap page whose number is that word's
 * offset, and each word of the heap holds its own address. So an accessor's result shows which
 * field it came from. */
#define TENSOR UINT64_C(0x7e0000000000)
#define IMPL (TENSOR + PAGE)
#define HEAP (TENSOR + UINT64_C(0x1000000))
#define PAGE UINT64_C(4096)
#define POINTER_AT(offset) (HEAP + PAGE * (offset))

struct dummy {
    struct evaluator *evaluator;
    uint64_t size, stride, is_floating, data; /* the accessors */

    uint8_t rank_offset, rank, dtype, flags; /* every single byte reads as `flags` */
    uint64_t virtual_functions;              /* all of them */

    uint64_t last_byte, last_short, last_heap_word; /* addresses that were read */
};

static uint64_t word_at(struct dummy *dummy, uint64_t address)
{
    if (address == TENSOR)
        return IMPL;
    if (address < HEAP)
        return address == IMPL + dummy->rank_offset ? dummy->rank : POINTER_AT(address - IMPL);
    if (address < POINTER_AT(1))
        return dummy->virtual_functions;
    return dummy->last_heap_word = address;
}

static bool read_dummy(uint64_t address, void *bytes, size_t size, void *context)
{
    struct dummy *dummy = context;
    uint64_t value = dummy->flags;

    if (address < TENSOR || address >= POINTER_AT(TORCH_IMPL_BYTES) || size > sizeof value)
        return false;
    if (size == sizeof(uint64_t)) {
        value = word_at(dummy, address);
    } else if (size == sizeof(uint16_t)) {
        value = dummy->dtype;
        dummy->last_short = address;
    } else {
        dummy->last_byte = address;
    }
    memcpy(bytes, &value, size);
    return true;
}

/* 0 if the accessor takes a path that cannot be followed. */
static uint64_t ask(struct dummy *dummy, uint64_t accessor, uint64_t dimension)
{
    struct evaluation evaluation = {{TENSOR, dimension}, read_dummy, .context = dummy};

    return evaluate(dummy->evaluator, accessor, &evaluation) ? evaluation.result : 0;
}

/* 0 unless it is a plausible offset. */
static uint8_t in_impl(uint64_t offset)
{
    return offset < TORCH_IMPL_BYTES - sizeof(uint64_t) ? offset : 0;
}

static uint8_t field_behind(uint64_t pointer)
{
    return pointer % (PAGE * sizeof(uint64_t)) ? 0 : in_impl((pointer - HEAP) / PAGE);
}

static bool holds_dimensions(struct dummy *dummy, const struct torch_layout *layout)
{
    const uint64_t last = TORCH_INLINE_RANK - 1, outside = POINTER_AT(layout->sizes);

    dummy->rank = TORCH_INLINE_RANK;
    if (ask(dummy, dummy->size, last) != POINTER_AT(layout->sizes + 8 * last) ||
        ask(dummy, dummy->stride, last) != POINTER_AT(layout->strides + 8 * last))
        return false;
    dummy->rank++;
    return ask(dummy, dummy->size, 1) == outside + 8 &&
           ask(dummy, dummy->stride, 0) == outside + UINT64_C(8) * dummy->rank;
}

static bool learn_dimensions(struct dummy *dummy, struct torch_layout *layout)
{
    for (layout->rank = 8; in_impl(layout->rank); layout->rank += 8) {
        dummy->rank_offset = layout->rank;
        dummy->rank = 1;
        layout->sizes = field_behind(ask(dummy, dummy->size, 0));
        layout->strides = field_behind(ask(dummy, dummy->stride, 0));
        if (layout->sizes && layout->strides && holds_dimensions(dummy, layout))
            return true;
    }
    return false;
}

/* Nested, sparse and symbolic tensors set bits that send the accessors to virtual functions. */
static bool learn_policy(struct dummy *dummy, struct torch_layout *layout)
{
    layout->policy = in_impl(dummy->last_byte - IMPL);
    for (dummy->flags = 1; dummy->flags; dummy->flags <<= 1) {
        layout->custom_sizes |= ask(dummy, dummy->size, 0) ? 0 : dummy->flags;
        layout->custom_strides |= ask(dummy, dummy->stride, 0) ? 0 : dummy->flags;
    }
    return layout->policy && layout->custom_sizes && layout->custom_strides;
}

/* Some versions have no accessor for the element count and the device, but both have always been
 * next to the type. BPF checks them in each tensor. */
static bool learn_type(struct dummy *dummy, enum optional_abi optional_abi,
                       struct torch_layout *layout)
{
    dummy->dtype = DTYPE_LONG;
    const bool floats_for_long = ask(dummy, dummy->is_floating, 0) & 1;
    dummy->dtype = DTYPE_FLOAT;
    const bool floats_for_float = ask(dummy, dummy->is_floating, 0) & 1;

    layout->dtype = in_impl(dummy->last_short - IMPL);
    layout->numel = layout->dtype - sizeof(int64_t);
    layout->device = layout->dtype + (optional_abi == OPTIONAL_C10 ? 3 : 2);
    layout->has_device = layout->dtype + (optional_abi == OPTIONAL_C10 ? 2 : 4);
    return floats_for_float && !floats_for_long && layout->dtype > layout->strides &&
           layout->dtype % 8 == 0;
}

/* data_ptr<float>() calls a virtual function to ask whether there is storage. The fake vtable
 * points at is_floating_point(), which returns true for this tensor. */
static void learn_storage(struct dummy *dummy, struct torch_layout *layout)
{
    dummy->virtual_functions = dummy->is_floating;
    const uint64_t address = ask(dummy, dummy->data, 0), data = dummy->last_heap_word;

    layout->data = data % PAGE;
    layout->storage_offset = field_behind((address - data) / sizeof(float));
    if (layout->storage_offset)
        layout->storage = field_behind(data - layout->data);
}

static uint64_t address_of(const struct elf_file *file, const char *name)
{
    g_autofree struct symbol *symbol = symbol_find(file, SYMBOLS_EXPORTED, name);

    return symbol ? symbol->address : 0;
}

enum optional_abi optional_abi_in(const char *mangled)
{
    return strstr(mangled, "N3c108optionalI") ? OPTIONAL_C10 : OPTIONAL_STD;
}

bool torch_layout_learn(const struct elf_file *file, enum optional_abi optional_abi,
                        struct torch_layout *layout, GError **error)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(file);
    struct dummy dummy = {evaluator, address_of(file, SIZE_ACCESSOR),
                          address_of(file, STRIDE_ACCESSOR), address_of(file, IS_FLOATING_ACCESSOR),
                          .data = address_of(file, DATA_ACCESSOR)};
    struct torch_layout learnt = {.optional_flag = optional_abi == OPTIONAL_C10 ? 0 : 8,
                                  .optional_value = optional_abi == OPTIONAL_C10 ? 8 : 0};

    *layout = learnt;
    if (!learn_dimensions(&dummy, &learnt) || !learn_policy(&dummy, &learnt))
        return fail(error, "at::native::size and stride do not show where a tensor keeps them");
    if (!learn_type(&dummy, optional_abi, &learnt))
        return fail(error, "at::native::is_floating_point does not show where a tensor's type is");
    learn_storage(&dummy, &learnt);
    learnt.size = MAX(learnt.policy + 1, learnt.dtype + 8);
    *layout = learnt;
    return true;
}
