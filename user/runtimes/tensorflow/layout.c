#include "runtimes/tensorflow/layout.h"

#include "arch/stand_in.h"
#include "base/error.h"
#include "target/symbols.h"

#include <string.h>

#define CONTEXT_METHOD(name) "10tensorflow15OpKernelContext" name
#define SHAPE_METHOD(name) "_ZNK10tensorflow15TensorShapeBaseINS_11TensorShapeEE" name

#define WORD sizeof(uint64_t)
#define IN_TENSOR(field) offsetof(struct tf_tensor_head, field)
#define SECOND_TENSOR (sizeof(struct tf_value) + offsetof(struct tf_value, tensor))
#define INLINE_ITEMS offsetof(struct inlined_vector, heap)
#define VECTOR_TAG(count, is_on_heap) ((count) << 1 | (is_on_heap))
#define MARK 77
#define FLOAT_REFERENCE 101 /* DT_FLOAT_REF */
#define ERROR_STATUS 12     /* one with no message, but for the bit that says so */

enum { CONTEXT = NO_OBJECT + 1, PARAMETERS, KERNEL, PROPERTIES, TEXT, HEAP, TENSOR, CALL, INDEX };

struct learning {
    const struct elf_file *file;
    struct evaluator *evaluator;
    struct tf_layout *layout;
};

struct symbol *tf_function_named(const struct elf_file *file, const char *prefix)
{
    g_autoptr(Symbols) found = symbols_find(file, SYMBOLS_EXPORTED, (const char *[]){prefix, NULL});

    for (unsigned i = 0; i < found->all->len; i++) {
        const struct symbol *symbol = found->all->pdata[i];
        if (symbol->is_function)
            return g_memdup2(symbol, sizeof *symbol + strlen(symbol->name) + 1);
    }
    return NULL;
}

static uint64_t address_of(const struct learning *learning, const char *prefix)
{
    g_autofree struct symbol *symbol = tf_function_named(learning->file, prefix);

    return symbol ? symbol->address : 0;
}

/* A context, with the chain of objects that leads to its kernel's name. */
static struct stand_in new_objects(const struct learning *learning)
{
    return (struct stand_in){learning->evaluator, .points_to = {[CONTEXT] = PARAMETERS,
                                                                [PARAMETERS] = KERNEL,
                                                                [KERNEL] = PROPERTIES,
                                                                [PROPERTIES] = TEXT}};
}

static bool gives(struct stand_in *objects, uint64_t function, unsigned object, uint64_t argument,
                  uint64_t expected)
{
    struct evaluation run = {.arguments = {ADDRESS_OF(object), argument}};

    return stand_in_run(objects, function, &run) && run.result == expected;
}

static bool has_read(const struct stand_in *objects, unsigned object, uint32_t offset, size_t size)
{
    uint32_t read;

    for (unsigned nth = 0; (read = stand_in_read(objects, object, size, nth)) != NOT_READ; nth++)
        if (read == offset)
            return true;
    return false;
}

/* The evaluation stops at the first write to an object, having noted it as one more read. */
static bool note_write(uint64_t address, G_GNUC_UNUSED const void *bytes, size_t size,
                       void *context)
{
    struct stand_in *objects = context;

    objects->read_count = 1;
    objects->reads[0].address = address;
    objects->reads[0].size = size;
    return false;
}

/* The address to which a method of the context first writes; 0 if it returns without. */
static uint64_t first_write(struct stand_in *objects, uint64_t function, uint64_t argument)
{
    struct evaluation run = {.arguments = {ADDRESS_OF(CONTEXT), argument}, .write = note_write};

    return !stand_in_run(objects, function, &run) && objects->read_count == 1
               ? objects->reads[0].address
               : 0;
}

/* TraceString() joins the two views. That the name is the first is confirmed for each kernel, by
 * the name that TF_GetOpKernelName() would give. */
static bool learn_names(const struct learning *learning)
{
    const uint64_t get_name = address_of(learning, "TF_GetOpKernelName");
    struct tf_layout *layout = learning->layout;
    struct stand_in objects = new_objects(learning);

    stand_in_set(&objects, TEXT, 0, MARK);
    if (!gives(&objects, get_name, CONTEXT, 0, MARK))
        return false;
    layout->context.parameters = stand_in_read(&objects, CONTEXT, WORD, 0);
    layout->kernel.properties = stand_in_read(&objects, KERNEL, WORD, 0);
    layout->defined_name = stand_in_read(&objects, PROPERTIES, WORD, 0);

    stand_in_run(
        &objects, address_of(learning, "_ZNK10tensorflow8OpKernel11TraceString"),
        &(struct evaluation){.arguments = {SCRATCH(0), ADDRESS_OF(KERNEL)}, .skips_calls = true});
    layout->kernel.names = NOT_READ;
    for (unsigned i = 0; i < sizeof(struct tf_names) / WORD; i++)
        layout->kernel.names = MIN(layout->kernel.names, stand_in_read(&objects, KERNEL, WORD, i));
    for (unsigned offset = 0; offset < sizeof(struct tf_names); offset += WORD)
        if (!has_read(&objects, KERNEL, layout->kernel.names + offset, WORD))
            return false;
    return layout->defined_name != NOT_READ;
}

static bool learn_inputs(const struct learning *learning)
{
    const uint64_t count = address_of(learning, "TF_NumInputs");
    struct tf_layout *layout = learning->layout;
    struct stand_in objects = new_objects(learning);

    gives(&objects, count, CONTEXT, 0, 0);
    layout->parameters.input_count = stand_in_read(&objects, PARAMETERS, sizeof(int32_t), 0);
    stand_in_set(&objects, PARAMETERS, layout->parameters.input_count, MARK);
    if (!gives(&objects, count, CONTEXT, 0, MARK) ||
        !has_read(&objects, CONTEXT, layout->context.parameters, WORD))
        return false;

    objects.points_to[PARAMETERS] = HEAP;
    stand_in_set(&objects, HEAP, sizeof(struct tf_value), 0);
    stand_in_set(&objects, HEAP, SECOND_TENSOR, ADDRESS_OF(TENSOR));
    if (!gives(&objects, address_of(learning, "_ZNK" CONTEXT_METHOD("5inputEi")), CONTEXT, 1,
               ADDRESS_OF(TENSOR)))
        return false;
    layout->parameters.inputs = stand_in_read(&objects, PARAMETERS, WORD, 0);
    if (layout->parameters.inputs == layout->parameters.input_count)
        layout->parameters.inputs = stand_in_read(&objects, PARAMETERS, WORD, 1);
    return layout->parameters.inputs != NOT_READ;
}

/* No function gives an output by its index, but one sets it, if its declared type allows. */
static bool learn_outputs(const struct learning *learning)
{
    const uint64_t count = address_of(learning, "TF_NumOutputs");
    const uint64_t set = address_of(learning, "_ZN" CONTEXT_METHOD("14set_output_refEi"));
    struct stand_in objects = new_objects(learning);

    gives(&objects, count, CONTEXT, 0, 0);
    const uint32_t outputs = stand_in_read(&objects, CONTEXT, WORD, 0);
    learning->layout->context.outputs = outputs;
    stand_in_set(&objects, CONTEXT, outputs, VECTOR_TAG(2, false));
    if (!gives(&objects, count, CONTEXT, 0, 2))
        return false;

    first_write(&objects, set, 1);
    stand_in_set(&objects, PROPERTIES, stand_in_read(&objects, PROPERTIES, sizeof(int32_t), 0),
                 FLOAT_REFERENCE);
    const uint64_t second = ADDRESS_OF(CONTEXT) + outputs + INLINE_ITEMS + sizeof(struct tf_value);
    if (first_write(&objects, set, 1) - second >= sizeof(struct tf_value))
        return false;
    stand_in_set(&objects, CONTEXT, outputs, VECTOR_TAG(2, true));
    stand_in_set(&objects, CONTEXT, outputs + INLINE_ITEMS, ADDRESS_OF(HEAP));
    return first_write(&objects, set, 1) - ADDRESS_OF(HEAP) - sizeof(struct tf_value) <
           sizeof(struct tf_value);
}

/* Success is 0 or 1, by Abseil's version. SetStatus() replaces only that. */
static bool learn_status(const struct learning *learning)
{
    const uint64_t set = address_of(learning, "_ZN" CONTEXT_METHOD("9SetStatusE"));
    struct tf_layout *layout = learning->layout;
    struct stand_in objects = new_objects(learning);

    gives(&objects, set, CONTEXT, ADDRESS_OF(HEAP), 0);
    layout->context.status = stand_in_read(&objects, CONTEXT, WORD, 0);
    for (layout->success = 0; layout->success <= 1; layout->success++) {
        stand_in_set(&objects, CONTEXT, layout->context.status, layout->success);
        stand_in_set(&objects, HEAP, 0, ERROR_STATUS | layout->success);
        if (first_write(&objects, set, ADDRESS_OF(HEAP)) ==
            ADDRESS_OF(CONTEXT) + layout->context.status)
            return true;
    }
    return false;
}

/* Whether dim_size(1) finds MARK where a shape of this form has it. */
static bool confirms_form(const struct learning *learning, enum tf_shape_form form, unsigned holder,
                          uint32_t offset, size_t size)
{
    struct stand_in objects = {learning->evaluator, .points_to = {[TENSOR] = HEAP}};

    stand_in_set(&objects, TENSOR, IN_TENSOR(rank), 2);
    stand_in_set(&objects, TENSOR, IN_TENSOR(form), form);
    stand_in_set(&objects, HEAP, 0, VECTOR_TAG(2, holder == TEXT));
    stand_in_set(&objects, HEAP, INLINE_ITEMS, ADDRESS_OF(TEXT));
    stand_in_set(&objects, holder, offset, MARK);
    return gives(&objects, address_of(learning, SHAPE_METHOD("8dim_sizeEi")), TENSOR, 1, MARK) &&
           has_read(&objects, holder, offset, size);
}

static bool confirms_tensors(const struct learning *learning)
{
    struct stand_in objects = new_objects(learning);

    stand_in_set(&objects, TENSOR, IN_TENSOR(rank), 2);
    stand_in_set(&objects, TENSOR, IN_TENSOR(code), MARK);
    return gives(&objects, address_of(learning, SHAPE_METHOD("4dimsEv")), TENSOR, 0, 2) &&
           stand_in_run(&objects, address_of(learning, "_ZNK10tensorflow6Tensor9CheckTypeE"),
                        &(struct evaluation){.arguments = {ADDRESS_OF(TENSOR), MARK}}) &&
           has_read(&objects, TENSOR, IN_TENSOR(code), 1) &&
           confirms_form(learning, TF_SHAPE_16_BITS, TENSOR, sizeof(uint16_t), sizeof(uint16_t)) &&
           confirms_form(learning, TF_SHAPE_32_BITS, TENSOR, sizeof(uint32_t), sizeof(uint32_t)) &&
           confirms_form(learning, TF_SHAPE_ON_HEAP, HEAP, INLINE_ITEMS + WORD, WORD) &&
           confirms_form(learning, TF_SHAPE_ON_HEAP, TEXT, WORD, WORD);
}

bool tf_learn_kernels(const struct elf_file *file, struct tf_layout *layout, GError **error)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(file);
    const struct learning learning = {file, evaluator, layout};
    const char *unknown = !learn_names(&learning)        ? "a kernel's name and type"
                          : !learn_inputs(&learning)     ? "a kernel's inputs"
                          : !learn_outputs(&learning)    ? "a kernel's outputs"
                          : !learn_status(&learning)     ? "a kernel's status"
                          : !confirms_tensors(&learning) ? "a tensor's type and shape"
                                                         : NULL;

    return !unknown || fail(error, "cannot find where this build keeps %s", unknown);
}

static bool learn_function_name(const struct learning *learning)
{
    struct evaluation run = {.arguments = {ADDRESS_OF(KERNEL)}};
    const uint64_t name = address_of(learning, "_ZNK10tensorflow19KernelAndDeviceFunc4name");
    const uint64_t offset =
        evaluate(learning->evaluator, name, &run) ? run.result - ADDRESS_OF(KERNEL) : NOT_READ;

    learning->layout->function_name = offset;
    return offset < OBJECT_BYTES;
}

/* GetLocalArg({index, -1}, &copy) copies a tensor. It is followed until it reads that. */
static bool learn_arguments(const struct learning *learning)
{
    const uint64_t get = address_of(learning, "_ZNK10tensorflow15EagerKernelArgs11GetLocalArgE");
    struct stand_in objects = new_objects(learning);
    struct evaluation run = {
        .arguments = {SCRATCH(0), ADDRESS_OF(CALL), ADDRESS_OF(INDEX), SCRATCH(1)}};

    stand_in_set(&objects, INDEX, 0, 1);
    stand_in_set(&objects, INDEX, sizeof(int32_t), UINT32_MAX);
    stand_in_run(&objects, get, &run);
    const uint32_t values = stand_in_read(&objects, CALL, WORD, 0);

    learning->layout->argument_values = values;
    stand_in_set(&objects, CALL, values, VECTOR_TAG(2, false));
    stand_in_set(&objects, CALL, values + INLINE_ITEMS + SECOND_TENSOR, ADDRESS_OF(TENSOR));
    stand_in_run(&objects, get, &run);
    return has_read(&objects, TENSOR, IN_TENSOR(code), 1) &&
           has_read(&objects, TENSOR, IN_TENSOR(form), 1) &&
           has_read(&objects, TENSOR, IN_TENSOR(element_count), WORD);
}

bool tf_learn_functions(const struct elf_file *file, struct tf_layout *layout, GError **error)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(file);
    const struct learning learning = {file, evaluator, layout};

    return (learn_function_name(&learning) && learn_arguments(&learning)) ||
           fail(error, "cannot find where this build keeps a function's name and arguments");
}
