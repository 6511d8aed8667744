#include "runtimes/ggml/numbering.h"

#include "arch/evaluator.h"
#include "runtimes/ggml/operations.h"

#include <string.h>

#define MAX_BLOCK 65536

/* The address at which the evaluated accessors find the fake object. */
#define FAKE_ADDRESS UINT64_C(0x7ffe000000000000)

struct library {
    const struct symbols *symbols;
    struct evaluator *evaluator;
};

struct fake_object {
    const void *bytes;
    size_t size;
};

static bool read_fake(uint64_t address, void *bytes, size_t size, void *context)
{
    const struct fake_object *fake = context;
    const uint64_t offset = address - FAKE_ADDRESS;

    if (offset > fake->size || size > fake->size - offset)
        return false;
    memcpy(bytes, (const char *)fake->bytes + offset, size);
    return true;
}

/* 0 if the function cannot be evaluated. */
static uint64_t result_of(const struct library *library, const char *function, uint64_t argument,
                          struct fake_object fake)
{
    struct evaluation evaluation = {.arguments = {argument}, .read = read_fake, .context = &fake};

    return evaluate(library->evaluator, symbols_function(library->symbols, function), &evaluation)
               ? evaluation.result
               : 0;
}

/* The lengths of the library's tables are unknown. Entries past their ends are garbage, but no node
 * uses those numbers. */
static void learn_names(const struct library *library, const char *function, char **names,
                        unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        names[i] =
            evaluate_name(library->evaluator, symbols_function(library->symbols, function), i);
}

static void learn_types(const struct library *library, struct element_type *types)
{
    for (unsigned i = 0; i < GGML_MAX_TYPES; i++) {
        const uint64_t elements = result_of(library, "ggml_blck_size", i, (struct fake_object){0});
        const uint64_t bytes = result_of(library, "ggml_type_size", i, (struct fake_object){0});
        if (elements && elements <= MAX_BLOCK && bytes && bytes <= MAX_BLOCK)
            types[i] = (struct element_type){
                evaluate_name(library->evaluator,
                              symbols_function(library->symbols, "ggml_type_name"), i),
                (int64_t)elements, (int64_t)bytes};
    }
}

static bool confirm(const struct library *library, const char *accessor, struct fake_object fake,
                    uint64_t expected, GError **error)
{
    if (!symbols_function(library->symbols, accessor))
        return fail(error, "it has no %s", accessor);
    return (expected && result_of(library, accessor, FAKE_ADDRESS, fake) == expected) ||
           fail(error, "%s does not find its field where expected", accessor);
}

/* Checks our copies of ggml's structs by evaluating the library's accessors on fake objects. No
 * accessor gives a tensor's sources, but the fields on both sides of them are checked. */
static bool confirm_structs(const struct library *library, GError **error)
{
    const struct ggml_tensor tensor = {
        .head = {.type = 1, .ne = {2, 3, 5, 7}, .nb = {2, 100, 1000, 10000}, .op = 2}, .data = 99};
    const struct ggml_graph graph = {.node_count = 11, .nodes = 99};
    const struct fake_object of_tensor = {&tensor, sizeof tensor},
                             of_graph = {&graph, sizeof graph};
    const uint64_t last_byte = 1 * 2 + 2 * 100 + 4 * 1000 + 6 * 10000 + 1;

    return confirm(library, "ggml_nelements", of_tensor, UINT64_C(2) * 3 * 5 * 7, error) &&
           confirm(library, "ggml_nbytes", of_tensor, last_byte + 1, error) &&
           confirm(library, "ggml_op_desc", of_tensor,
                   result_of(library, "ggml_op_name", tensor.head.op, of_tensor), error) &&
           confirm(library, "ggml_get_data", of_tensor, tensor.data, error) &&
           confirm(library, "ggml_get_name", of_tensor,
                   FAKE_ADDRESS + offsetof(struct ggml_tensor, name), error) &&
           confirm(library, "ggml_graph_n_nodes", of_graph, graph.node_count, error) &&
           confirm(library, "ggml_graph_nodes", of_graph, graph.nodes, error);
}

struct numbering *numbering_learn(const struct elf_file *file, const struct symbols *symbols,
                                  GError **error)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(file);
    const struct library library = {symbols, evaluator};

    if (!confirm_structs(&library, error))
        return NULL;
    struct numbering *numbering = g_new0(struct numbering, 1);
    numbering->version = evaluate_name(evaluator, symbols_function(symbols, "ggml_version"), 0);
    learn_names(&library, "ggml_op_name", numbering->ops, GGML_MAX_OPS);
    learn_names(&library, "ggml_unary_op_name", numbering->unary_ops, MAX_VARIANTS);
    learn_names(&library, "ggml_glu_op_name", numbering->glu_ops, MAX_VARIANTS);
    learn_types(&library, numbering->types);
    for (unsigned op = 0; op < GGML_MAX_OPS; op++)
        numbering->for_kernel.components[op] = operation_components(numbering->ops[op]);
    for (unsigned type = 0; type < GGML_MAX_TYPES; type++)
        if (numbering->types[type].block_elements == 1)
            numbering->for_kernel.element_sizes[type] = numbering->types[type].block_bytes;
    /* GGML_FLAG_COMPUTE was added to ggml along with this function. */
    if (symbols_function(symbols, "ggml_build_forward_select"))
        numbering->for_kernel.required_flags = GGML_FLAG_COMPUTE;
    return numbering;
}

void numbering_free(struct numbering *numbering)
{
    for (unsigned i = 0; i < GGML_MAX_OPS; i++)
        g_free(numbering->ops[i]);
    for (unsigned i = 0; i < MAX_VARIANTS; i++) {
        g_free(numbering->unary_ops[i]);
        g_free(numbering->glu_ops[i]);
    }
    for (unsigned i = 0; i < GGML_MAX_TYPES; i++)
        g_free(numbering->types[i].name);
    g_free(numbering->version);
    g_free(numbering);
}

const char *numbering_operation(const struct numbering *numbering,
                                const struct ggml_tensor_head *head)
{
    const char *name = head->op < GGML_MAX_OPS ? numbering->ops[head->op] : NULL;
    char *const *variants = g_strcmp0(name, "UNARY") == 0 ? numbering->unary_ops
                            : g_strcmp0(name, "GLU") == 0 ? numbering->glu_ops
                                                          : NULL;

    if (variants && head->variant < MAX_VARIANTS && variants[head->variant])
        return variants[head->variant];
    return name ? name : "?";
}

const struct element_type *numbering_type(const struct numbering *numbering, uint32_t type)
{
    return type < GGML_MAX_TYPES && numbering->types[type].name ? &numbering->types[type] : NULL;
}
