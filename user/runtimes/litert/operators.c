#include "runtimes/litert/operators.h"

#include "arch/explorer.h"
#include "arch/text_uses.h"
#include "runtimes/litert/components.h"

#include <string.h>

#define MAX_TABLES 64 /* constants that are tried as the table of names */
#define MAX_SITES 8

static char *name_at(struct pointers *pointers, const struct elf_file *file, uint64_t table,
                     unsigned code)
{
    uint64_t name;

    return pointers_read(pointers, table + code * sizeof name, &name) && name
               ? elf_read_string(file, name, LITERT_MAX_NAME)
               : NULL;
}

/* The loop names operators for LiteRT's profiler, from a table that ends with NULL. The file format
 * fixes its first entries. */
static void learn_types(struct litert_operators *operators, const struct elf_file *file,
                        struct pointers *pointers)
{
    g_autoptr(GArray) constants = inner_constants_find(file, operators->loop);
    GPtrArray *types = operators->types;

    for (unsigned i = 0; i < MIN(constants->len, MAX_TABLES); i++) {
        const uint64_t table = g_array_index(constants, uint64_t, i);
        for (char *name;
             types->len < LITERT_MAX_CODES && (name = name_at(pointers, file, table, types->len));)
            g_ptr_array_add(types, name);
        if (types->len > 3 && g_str_equal(types->pdata[0], "ADD") &&
            g_str_equal(types->pdata[3], "CONV_2D"))
            break;
        g_ptr_array_set_size(types, 0);
    }
    for (unsigned code = 0; code < types->len; code++)
        operators->for_kernel.components[code] = litert_components(types->pdata[code]);
}

/* The loop's other indirect calls pass numbers or texts. BPF checks the arguments of each call, and
 * a target that is in a register. */
static bool calls_operator(const struct inner_call *call)
{
    const int64_t invoke = offsetof(struct tflite_registration, invoke);

    return !call->callee && call->passes_word[0] && call->passes_word[1] &&
           (call->target_register != NO_RESULT_REGISTER || call->target_offset == invoke ||
            call->target_offset == (int64_t)sizeof(struct tflite_node) + invoke);
}

static void find_calls(struct litert_operators *operators, const struct elf_file *file)
{
    g_autoptr(GArray) calls = inner_calls_find(file, operators->loop);

    for (unsigned i = 0; i < calls->len; i++)
        if (calls_operator(&g_array_index(calls, struct inner_call, i)))
            g_array_append_val(operators->calls, g_array_index(calls, struct inner_call, i));
    if (operators->calls->len > MAX_SITES)
        g_array_set_size(operators->calls, 0);
}

/* Stand-ins for the loop's frame, in which each local points to an object of its own. */
#define FRAME UINT64_C(0x7fff5a0000000000)
#define OBJECTS UINT64_C(0x7fff590000000000)
enum { FRAME_BYTES = 4096, OBJECT_BYTES = 256 };

/* The locals, as offsets in the frame, whose objects were read as a registration would be, and the
 * one that was passed on as a context. */
struct readings {
    int64_t code, custom_name, context;
};

static bool read_frame(uint64_t address, void *bytes, size_t size, void *context)
{
    struct readings *readings = context;
    const uint64_t object = OBJECTS + (address - FRAME) * OBJECT_BYTES;
    const uint64_t local = (address - OBJECTS) / OBJECT_BYTES;

    if (address - FRAME < FRAME_BYTES && size == sizeof object)
        return memcpy(bytes, &object, size);
    if (local < FRAME_BYTES && address % OBJECT_BYTES == offsetof(struct tflite_registration, code))
        readings->code = (int64_t)local;
    if (local < FRAME_BYTES &&
        address % OBJECT_BYTES == offsetof(struct tflite_registration, custom_name))
        readings->custom_name = (int64_t)local;
    return false;
}

static enum call_choice note_context(struct path *path, G_GNUC_UNUSED struct path_call *call,
                                     void *context)
{
    const uint64_t first = path_argument(path, 0).value - OBJECTS;

    if (first / OBJECT_BYTES < FRAME_BYTES && first % OBJECT_BYTES == 0)
        ((struct readings *)context)->context = (int64_t)(first / OBJECT_BYTES);
    return CALL_END_PATH;
}

static struct local local_at(int64_t offset)
{
    const bool is_near_top = offset >= FRAME_BYTES / 2;

    return (struct local){is_near_top, (int32_t)offset - (is_near_top ? FRAME_BYTES : 0)};
}

/* When an operator has failed, the loop reports its name to the context. The stack pointer is at
 * the bottom of the stand-in frame, and the frame pointer at its top. */
static void learn_locals(struct litert_operators *operators, struct evaluator *evaluator)
{
    struct readings readings = {-1, -2, 0};
    const struct exploration failure = {
        g_array_index(operators->calls, struct inner_call, 0).return_address,
        .result = 1,
        .saved_registers = (uint64_t[SAVED_REGISTER_COUNT]){[1] = FRAME + FRAME_BYTES},
        .stack_pointer = FRAME,
        .read = read_frame,
        .at_call = note_context,
        .context = &readings};

    explore(evaluator, &failure);
    operators->has_registration = readings.code == readings.custom_name;
    operators->registration = local_at(readings.code);
    operators->context = local_at(readings.context);
}

struct litert_operators *litert_operators_learn(const struct elf_file *file)
{
    static const char *const texts[] = {"Client requested cancel during Invoke()", XNNPACK_FAILURE};
    g_autoptr(GPtrArray) uses = text_uses_find(file, texts, G_N_ELEMENTS(texts));
    g_autoptr(Evaluator) evaluator = evaluator_new(file);
    struct litert_operators *operators = g_new0(struct litert_operators, 1);
    const GArray *failures = uses->pdata[1];

    operators->loop = text_uses_function(file, uses->pdata[0]);
    operators->calls = g_array_new(false, false, sizeof(struct inner_call));
    operators->types = g_ptr_array_new_with_free_func(g_free);
    learn_types(operators, file, evaluator_pointers(evaluator));
    if (operators->types->len)
        find_calls(operators, file);
    if (operators->calls->len)
        learn_locals(operators, evaluator);
    operators->has_xnnpack = failures->len;
    if (failures->len)
        operators->xnnpack = xnnpack_learn(file, evaluator, g_array_index(failures, uint64_t, 0),
                                           &operators->for_kernel.xnnpack);
    return operators;
}

void litert_operators_free(void *pointer)
{
    struct litert_operators *operators = pointer;

    g_array_unref(operators->calls);
    g_ptr_array_unref(operators->types);
    g_clear_pointer(&operators->xnnpack, xnnpack_free);
    g_free(operators);
}

const char *litert_builtin_name(const struct litert_operators *operators, uint32_t code)
{
    return code < operators->types->len ? operators->types->pdata[code] : NULL;
}
