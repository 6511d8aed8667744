#include "runtimes/litert/xnnpack.h"

#include "arch/explorer.h"
#include "arch/function_sites.h"
#include "arch/instruction.h"
#include "runtimes/litert/components.h"

#include <string.h>

#define OPERATOR UINT64_C(0x7fff5b0000000000)
#define STACK UINT64_C(0x7fff5a0000000000)
#define REACH 4096         /* of an operator, and of a stack frame */
#define MAX_CANDIDATES 256 /* for the function that names an operator */
#define MAX_VARIANTS 64
#define NO_VARIANT 0xffff
#define KNOWN_NAME "Convolution (NHWC, "

/* A stand-in for an operator. The first field that is read holds its type, and any other its
 * variant, such as which function an elementwise operator computes. */
struct stand_in {
    uint32_t type, variant;
    uint32_t type_at, variant_at; /* 0 until they are read */
};

static bool read_field(uint64_t address, void *bytes, size_t size, void *context)
{
    struct stand_in *stand_in = context;
    const uint64_t offset = address - OPERATOR;

    if (offset >= REACH || size != sizeof(uint32_t))
        return false;
    stand_in->type_at = stand_in->type_at ?: offset;
    if (offset == stand_in->type_at)
        return memcpy(bytes, &stand_in->type, size);
    stand_in->variant_at = stand_in->variant_at ?: offset;
    return offset == stand_in->variant_at && memcpy(bytes, &stand_in->variant, size);
}

struct learning {
    const struct elf_file *file;
    struct evaluator *evaluator;
    struct xnnpack *xnnpack;
    struct xnnpack_layout *layout;
};

static char *ask_name(const struct learning *learning, uint64_t function, struct stand_in *stand_in)
{
    struct evaluation run = {{OPERATOR}, .read = read_field, .context = stand_in};

    return evaluate(learning->evaluator, function, &run) && stand_in->type_at
               ? elf_read_string(learning->file, run.result, LITERT_MAX_NAME)
               : NULL;
}

static void *key_of(uint32_t type, uint32_t variant)
{
    return GSIZE_TO_POINTER((uint64_t)type << 32 | variant);
}

/* False unless the function is the one that names an operator. Nothing tells how many types there
 * are, so the last entries may be other texts, which no operator asks for. */
static bool learn_names(const struct learning *learning, uint64_t function)
{
    GHashTable *names = learning->xnnpack->names;
    struct xnnpack_layout *layout = learning->layout;
    bool is_known = false;

    g_hash_table_remove_all(names);
    *layout = (struct xnnpack_layout){0};
    for (uint32_t type = 0; type < XNNPACK_MAX_TYPES; type++) {
        struct stand_in stand_in = {type, NO_VARIANT, .type_at = layout->type_at};
        char *name = ask_name(learning, function, &stand_in);
        if (!name)
            break;
        is_known |= g_str_has_prefix(name, KNOWN_NAME);
        layout->type_at = stand_in.type_at;
        layout->types[type] = (struct xnnpack_type){litert_components(name), stand_in.variant_at};
        g_hash_table_insert(names, key_of(type, NO_VARIANT), name);
    }
    for (uint32_t type = 0; is_known && type < XNNPACK_MAX_TYPES; type++)
        for (uint32_t variant = 0; layout->types[type].variant_at && variant < MAX_VARIANTS;
             variant++)
            g_hash_table_insert(names, key_of(type, variant),
                                ask_name(learning, function,
                                         &(struct stand_in){type, variant, layout->type_at,
                                                            layout->types[type].variant_at}));
    return is_known;
}

/* The delegate reports operators to LiteRT's profiler, so it calls that function indirectly. The
 * search goes breadth first. */
static bool find_names(const struct learning *learning, uint64_t delegate)
{
    uint64_t functions[MAX_CANDIDATES] = {delegate};
    unsigned count = 1;

    for (unsigned next = 0; next < count; next++) {
        if (learn_names(learning, functions[next]))
            return true;
        g_autoptr(GArray) calls = inner_calls_find(learning->file, functions[next]);
        for (unsigned i = 0; i < calls->len && count < MAX_CANDIDATES; i++) {
            unsigned first = 0;
            functions[count] = g_array_index(calls, struct inner_call, i).callee;
            while (functions[first] != functions[count])
                first++;
            count += functions[count] && first == count;
        }
    }
    return false;
}

/* The loop is the last function that the delegate calls before it reports a failure. */
static uint64_t find_loop(const struct elf_file *file, uint64_t delegate, uint64_t failure)
{
    g_autoptr(GArray) calls = inner_calls_find(file, delegate);

    for (unsigned i = 0; i < calls->len; i++) {
        const struct inner_call *call = &g_array_index(calls, struct inner_call, i);
        struct instruction check;
        if (call->callee && instruction_read(file, call->after, &check) &&
            (instruction_end(&check) == failure || instruction_target(&check) == failure))
            return call->callee;
    }
    return 0;
}

/* Only one of the loop's calls takes an operator and its index. */
static bool find_call(const struct elf_file *file, struct xnnpack *xnnpack)
{
    g_autoptr(GArray) calls = inner_calls_find(file, xnnpack->loop);
    unsigned count = 0;

    for (unsigned i = 0; i < calls->len; i++) {
        const struct inner_call *call = &g_array_index(calls, struct inner_call, i);
        g_autofree char *imported = plt_stub_name(file, call->callee);
        if (call->callee && !imported && call->passes_word[1]) {
            xnnpack->call = *call;
            count++;
        }
    }
    return count == 1;
}

static enum call_choice find_kept_pointer(struct path *path, G_GNUC_UNUSED struct path_call *call,
                                          void *context)
{
    const GArray *stores = path_stores(path);
    struct xnnpack *xnnpack = context;

    for (unsigned i = 0; i < stores->len; i++) {
        const uint64_t address = g_array_index(stores, struct path_store, i).address;
        const struct path_value kept = path_load(path, address, sizeof(uint64_t));
        if (STACK - address < REACH && kept.is_known && kept.value - OPERATOR < REACH) {
            xnnpack->kept_offset = kept.value - OPERATOR;
            xnnpack->kept_below = STACK + sizeof(uint64_t) - address;
            return CALL_END_ALL;
        }
    }
    return CALL_END_PATH;
}

struct xnnpack *xnnpack_learn(const struct elf_file *file, struct evaluator *evaluator,
                              uint64_t failure, struct xnnpack_layout *layout)
{
    struct xnnpack *xnnpack = g_new0(struct xnnpack, 1);
    uint64_t delegate = 0, size;

    xnnpack->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (elf_function_bounds(file, failure, &delegate, &size))
        xnnpack->loop = find_loop(file, delegate, failure);
    if (!find_call(file, xnnpack) ||
        !find_names(&(struct learning){file, evaluator, xnnpack, layout}, delegate)) {
        xnnpack_free(xnnpack);
        return NULL;
    }
    explore(evaluator, &(struct exploration){xnnpack->call.callee, (uint64_t[]){OPERATOR}, 1,
                                             .stack_pointer = STACK, .at_call = find_kept_pointer,
                                             .context = xnnpack});
    return xnnpack;
}

void xnnpack_free(struct xnnpack *xnnpack)
{
    g_hash_table_unref(xnnpack->names);
    g_free(xnnpack);
}

const char *xnnpack_name(const struct xnnpack *xnnpack, uint32_t type, uint32_t variant)
{
    return g_hash_table_lookup(xnnpack->names, key_of(type, variant))
               ?: g_hash_table_lookup(xnnpack->names, key_of(type, NO_VARIANT));
}
