#include "runtimes/onnxruntime/layout.h"

#include "arch/stand_in.h"

enum {
    CONTEXT = NO_OBJECT + 1,
    KERNEL,
    INFO,
    NODE,
    FRAME,
    INDEX_TABLE,
    HEAP_INDICES,
    HEAP_VALUES,
    VALUE,
    VALUE_TYPE,
    TENSOR,
    DIMENSIONS,
    ELEMENT_TYPE,
    DATA,
};

#define WORD sizeof(uint64_t)
#define MARK UINT64_C(0x5a5a5a)
#define MAX_TYPE_KINDS 8
#define STRING_CODE 8   /* in ONNX's TensorProto.DataType */
#define STRING_BYTES 32 /* a std::string: the text's address, then its size */

/* Slots of OrtApi, which only ever grows. */
enum {
    IS_TENSOR = 50,
    GET_TENSOR_MUTABLE_DATA = 51,
    GET_STRING_TENSOR_ELEMENT_LENGTH = 127,
    GET_TENSOR_MEMORY_INFO = 194,
    MEMORY_INFO_GET_DEVICE_TYPE = 225,
    KERNEL_INFO_GET_NODE_NAME = 244,
};

/* Slots of the context's vtable: InputType() and OutputType(), InputCount() and OutputCount(). If
 * a version moves them, what is there fails the checks. */
static const unsigned type_slots[] = {3, 4}, count_slots[] = {7, 9};

struct lesson {
    struct evaluator *evaluator;
    const struct accessors *accessors;
    struct ort_layout *layout;
};

static uint64_t function_at(const struct lesson *lesson, uint64_t table, unsigned slot)
{
    uint64_t function;

    return pointers_read(evaluator_pointers(lesson->evaluator), table + slot * WORD, &function)
               ? function
               : 0;
}

/* What a method of the context returns, or UINT64_MAX. */
static uint64_t ask_context(const struct lesson *lesson, struct stand_in *objects, unsigned slot,
                            uint64_t argument)
{
    struct evaluation run = {.arguments = {ADDRESS_OF(CONTEXT), argument}};

    return stand_in_run(objects, function_at(lesson, lesson->accessors->context_vtable, slot), &run)
               ? run.result
               : UINT64_MAX;
}

/* What `status = function(object, &answer)` answers, or UINT64_MAX. */
static uint64_t ask_api(const struct lesson *lesson, struct stand_in *objects, unsigned slot,
                        uint64_t object)
{
    struct evaluation run = {.arguments = {object, SCRATCH(0)}};
    const bool returns_status = slot != MEMORY_INFO_GET_DEVICE_TYPE;

    return stand_in_run(objects, function_at(lesson, lesson->accessors->api, slot), &run) &&
                   !(returns_status && run.result)
               ? run.scratch[0]
               : UINT64_MAX;
}

/* The same for `status = function(object, argument, &answer)`. */
static uint64_t ask_api_with(const struct lesson *lesson, struct stand_in *objects, unsigned slot,
                             unsigned object, uint64_t argument)
{
    struct evaluation run = {.arguments = {ADDRESS_OF(object), argument, SCRATCH(0)}};

    return stand_in_run(objects, function_at(lesson, lesson->accessors->api, slot), &run) &&
                   !run.result
               ? run.scratch[0]
               : UINT64_MAX;
}

/* The lower offset of two words that were read in turn, if they are neighbours; or NOT_READ. */
static uint32_t pair_read(const struct stand_in *objects, unsigned object, unsigned nth)
{
    const uint32_t one = stand_in_read(objects, object, WORD, nth);
    const uint32_t other = stand_in_read(objects, object, WORD, nth + 1);

    return MAX(one, other) < NOT_READ && MAX(one, other) - MIN(one, other) == WORD ? MIN(one, other)
                                                                                   : NOT_READ;
}

/* A count is the length of a vector in the node of the info of the context's kernel. */
static bool learn_counts(const struct lesson *lesson)
{
    struct ort_layout *layout = lesson->layout;
    struct stand_in marked = {lesson->evaluator,
                              .points_to = {[CONTEXT] = KERNEL, [KERNEL] = INFO, [INFO] = NODE}};
    struct stand_in exact = {.evaluator = lesson->evaluator};

    for (unsigned i = 0; i < G_N_ELEMENTS(count_slots); i++) {
        ask_context(lesson, &marked, count_slots[i], 0);
        layout->node.arguments[i] = pair_read(&marked, NODE, 0);
        stand_in_set(&exact, NODE, layout->node.arguments[i], MARK);
        stand_in_set(&exact, NODE, layout->node.arguments[i] + WORD, MARK + (3 + i) * WORD);
    }
    layout->context.kernel = stand_in_read(&marked, CONTEXT, WORD, 0);
    layout->kernel_info = stand_in_read(&marked, KERNEL, WORD, 0);
    layout->info_node = stand_in_read(&marked, INFO, WORD, 0);
    stand_in_set(&exact, CONTEXT, layout->context.kernel, ADDRESS_OF(KERNEL));
    stand_in_set(&exact, KERNEL, layout->kernel_info, ADDRESS_OF(INFO));
    stand_in_set(&exact, INFO, layout->info_node, ADDRESS_OF(NODE));
    return ask_context(lesson, &exact, count_slots[0], 0) == 3 &&
           ask_context(lesson, &exact, count_slots[1], 0) == 4;
}

/* Older versions have no accessor for a node's type. But the report of a failure reads the type and
 * then the name, and the name has one. The report's code is entered in its middle, so any number of
 * the loads that lead from the kernel to the node may still be to come. */
static bool learn_names(const struct lesson *lesson)
{
    static const unsigned chain[] = {NODE, INFO, KERNEL, NO_OBJECT};
    struct ort_layout *layout = lesson->layout;
    struct stand_in info = {.evaluator = lesson->evaluator};
    struct stand_in report = {lesson->evaluator,
                              .points_to = {[NO_OBJECT] = KERNEL, [KERNEL] = INFO, [INFO] = NODE}};

    /* Asked only for the name's size, it may read no more than that. */
    stand_in_set(&info, INFO, layout->info_node, ADDRESS_OF(NODE));
    ask_api_with(lesson, &info, KERNEL_INFO_GET_NODE_NAME, INFO, 0);
    layout->node.name = pair_read(&info, NODE, 0);
    if (layout->node.name == NOT_READ)
        layout->node.name = stand_in_read(&info, NODE, WORD, 0) - WORD;

    stand_in_run(&report, lesson->accessors->failure_report,
                 &(struct evaluation){.skips_calls = true});
    for (size_t i = 0; i < G_N_ELEMENTS(chain); i++) {
        layout->node.type = pair_read(&report, chain[i], 0);
        if (layout->node.type != NOT_READ && pair_read(&report, chain[i], 2) == layout->node.name)
            return true;
    }
    return false;
}

/* Sets one field of an item in a struct inlined_vector. `heap` may be NO_OBJECT. */
static void set_item(struct stand_in *objects, unsigned owner, uint32_t vector, unsigned heap,
                     uint32_t offset, uint64_t value)
{
    const uint32_t items = vector + offsetof(struct inlined_vector, heap);

    stand_in_set(objects, owner, vector, 2 * 8 + (heap != NO_OBJECT));
    if (heap)
        stand_in_set(objects, owner, items, ADDRESS_OF(heap));
    stand_in_set(objects, heap ?: owner, heap ? offset : items + offset, value);
}

/* Whether input or output 1 is found, when the node's indices begin at 2, and index 3 is 5. */
static bool finds_value(const struct lesson *lesson, unsigned direction, bool is_on_heap)
{
    const struct ort_layout *layout = lesson->layout;
    struct stand_in exact = {.evaluator = lesson->evaluator};

    stand_in_set(&exact, CONTEXT, layout->context.frame, ADDRESS_OF(FRAME));
    stand_in_set(&exact, CONTEXT, layout->context.first_index[direction], 2);
    stand_in_set(&exact, FRAME, layout->frame.index_table, ADDRESS_OF(INDEX_TABLE));
    set_item(&exact, INDEX_TABLE, layout->indices, is_on_heap ? HEAP_INDICES : NO_OBJECT,
             3 * sizeof(int32_t), 5);
    set_item(&exact, FRAME, layout->frame.values, is_on_heap ? HEAP_VALUES : NO_OBJECT,
             5 * sizeof(struct ort_value) + offsetof(struct ort_value, type), MARK);
    return ask_context(lesson, &exact, type_slots[direction], 1) == MARK;
}

static bool learn_values(const struct lesson *lesson)
{
    struct ort_layout *layout = lesson->layout;
    struct stand_in marked = {lesson->evaluator,
                              .points_to = {[CONTEXT] = FRAME, [FRAME] = INDEX_TABLE}};

    for (unsigned i = 0; i < G_N_ELEMENTS(type_slots); i++) {
        ask_context(lesson, &marked, type_slots[i], 0);
        layout->context.first_index[i] = stand_in_read(&marked, CONTEXT, sizeof(int32_t), 0);
    }
    layout->context.frame = stand_in_read(&marked, CONTEXT, WORD, 0);
    layout->frame.index_table = stand_in_read(&marked, FRAME, WORD, 0);
    layout->frame.values = stand_in_read(&marked, FRAME, 1, 0);
    layout->indices = stand_in_read(&marked, INDEX_TABLE, 1, 0);
    return finds_value(lesson, 0, false) && finds_value(lesson, 0, true) &&
           finds_value(lesson, 1, false) && finds_value(lesson, 1, true);
}

/* A value that holds a tensor. */
static struct stand_in tensor_value(const struct lesson *lesson)
{
    struct stand_in objects = {.evaluator = lesson->evaluator};

    stand_in_set(&objects, VALUE, offsetof(struct ort_value, object), ADDRESS_OF(TENSOR));
    stand_in_set(&objects, VALUE, offsetof(struct ort_value, type), ADDRESS_OF(VALUE_TYPE));
    stand_in_set(&objects, VALUE_TYPE, lesson->layout->type_kind, lesson->layout->tensor_kind);
    return objects;
}

static bool learn_kind(const struct lesson *lesson)
{
    struct ort_layout *layout = lesson->layout;

    for (layout->tensor_kind = 0; layout->tensor_kind < MAX_TYPE_KINDS; layout->tensor_kind++) {
        struct stand_in objects = tensor_value(lesson);
        if (ask_api(lesson, &objects, IS_TENSOR, ADDRESS_OF(VALUE)) == true)
            return layout->tensor_kind;
        layout->type_kind = stand_in_read(&objects, VALUE_TYPE, sizeof(uint32_t), 0);
    }
    return false;
}

static bool learn_place(const struct lesson *lesson)
{
    struct ort_layout *layout = lesson->layout;
    struct stand_in objects = tensor_value(lesson);

    ask_api(lesson, &objects, GET_TENSOR_MUTABLE_DATA, ADDRESS_OF(VALUE));
    for (unsigned i = 0; i < G_N_ELEMENTS(layout->tensor.data); i++) {
        layout->tensor.data[i] = stand_in_read(&objects, TENSOR, WORD, i);
        stand_in_set(&objects, TENSOR, layout->tensor.data[i], MARK << i);
    }
    if (ask_api(lesson, &objects, GET_TENSOR_MUTABLE_DATA, ADDRESS_OF(VALUE)) != 3 * MARK)
        return false;

    const uint64_t memory = ask_api(lesson, &objects, GET_TENSOR_MEMORY_INFO, ADDRESS_OF(VALUE));
    if (ask_api(lesson, &objects, MEMORY_INFO_GET_DEVICE_TYPE, memory) != 0)
        return false;
    layout->tensor.device = stand_in_read(&objects, TENSOR, 1, 0);
    stand_in_set(&objects, TENSOR, layout->tensor.device, 1);
    return ask_api(lesson, &objects, MEMORY_INFO_GET_DEVICE_TYPE, memory) == 1;
}

static uint64_t string_length(const struct lesson *lesson, struct stand_in *objects, unsigned index)
{
    return ask_api_with(lesson, objects, GET_STRING_TENSOR_ELEMENT_LENGTH, VALUE, index);
}

/* The functions that give a shape allocate memory, which the evaluator cannot. The one for the
 * length of a string in a tensor does not, and it checks the index and the type of the elements. */
static bool learn_shape(const struct lesson *lesson)
{
    struct ort_layout *layout = lesson->layout;
    struct stand_in objects = tensor_value(lesson);

    string_length(lesson, &objects, 0);
    layout->tensor.rank = stand_in_read(&objects, TENSOR, WORD, 0);
    layout->tensor.dimensions = stand_in_read(&objects, TENSOR, WORD, 1);
    stand_in_set(&objects, TENSOR, layout->tensor.rank, 2);
    stand_in_set(&objects, TENSOR, layout->tensor.dimensions, ADDRESS_OF(DIMENSIONS));
    stand_in_set(&objects, DIMENSIONS, 0, 2);
    stand_in_set(&objects, DIMENSIONS, WORD, 3);

    objects.points_to[TENSOR] = ELEMENT_TYPE;
    string_length(lesson, &objects, 0);
    objects.points_to[TENSOR] = NO_OBJECT;
    layout->tensor.element_type = stand_in_read(&objects, TENSOR, WORD, 2);
    layout->element_code = stand_in_read(&objects, ELEMENT_TYPE, sizeof(uint32_t), 0);
    stand_in_set(&objects, TENSOR, layout->tensor.element_type, ADDRESS_OF(ELEMENT_TYPE));
    stand_in_set(&objects, ELEMENT_TYPE, layout->element_code, STRING_CODE);

    stand_in_set(&objects, TENSOR, layout->tensor.data[0], ADDRESS_OF(DATA));
    stand_in_set(&objects, TENSOR, layout->tensor.data[1], 0);
    stand_in_set(&objects, DATA, 5 * STRING_BYTES + WORD, MARK);
    return string_length(lesson, &objects, 5) == MARK &&
           string_length(lesson, &objects, 6) == UINT64_MAX;
}

static uint32_t end_of_fields(const uint32_t *offsets, size_t count)
{
    uint32_t last = 0;

    for (size_t i = 0; i < count; i++)
        last = MAX(last, offsets[i]);
    return last / WORD * WORD + WORD;
}

static bool measure(struct ort_layout *layout)
{
    const uint32_t in_context[] = {layout->context.kernel, layout->context.frame,
                                   layout->context.first_index[0], layout->context.first_index[1]};
    const uint32_t in_tensor[] = {layout->tensor.data[0],      layout->tensor.data[1],
                                  layout->tensor.rank,         layout->tensor.dimensions,
                                  layout->tensor.element_type, layout->tensor.device};

    layout->context.size = end_of_fields(in_context, G_N_ELEMENTS(in_context));
    layout->tensor.size = end_of_fields(in_tensor, G_N_ELEMENTS(in_tensor));
    return MAX(layout->context.size, layout->tensor.size) <= ORT_MAX_COPY;
}

bool ort_learn_layout(struct evaluator *evaluator, const struct accessors *accessors,
                      struct ort_layout *layout, GError **error)
{
    const struct lesson lesson = {evaluator, accessors, layout};

    if (!learn_counts(&lesson) || !learn_values(&lesson))
        return fail(error, "cannot confirm where a node's inputs and outputs are");
    if (!learn_names(&lesson))
        return fail(error, "cannot confirm where a node's type and name are");
    return (learn_kind(&lesson) && learn_place(&lesson) && learn_shape(&lesson) &&
            measure(layout)) ||
           fail(error, "cannot confirm the layout of a tensor");
}
