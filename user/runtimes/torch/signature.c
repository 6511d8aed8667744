#include "runtimes/torch/signature.h"

#include "target/symbols.h"

#include <string.h>

#define VECTOR_REGISTERS 8
#define MAX_PARAMETERS 64
#define VECTOR_WORDS 3

struct passing {
    const char *type;         /* or its start */
    uint8_t integers, floats; /* registers; with neither, three words of the stack */
    uint8_t kind;
};

/* How each type is passed; the first match counts. A class with a destructor is passed by
 * pointer. */
static const struct passing passings[] = {
    /* c10's optional overlays a double with a char, keeps its flag inside an ArrayRef, and copies a
     * string_view by hand. */
    {"optional<double>", 2, 0, 0},
    {"optional<ArrayRef<", 2, 0, 0},
    {"OptionalArrayRef<", 2, 0, 0},
    {"optional<basic_string_view<", 1, 0, 0},
#define C10_PASSINGS 4

    {"Tensor const&", 1, 0, OPERAND_TENSOR},
    {"Tensor&", 1, 0, OPERAND_TENSOR},
    {"optional<Tensor> const&", 1, 0, OPERAND_OPTIONAL},
    {"ArrayRef<Tensor>", 2, 0, OPERAND_ARRAY},
    {"IListRef<Tensor> const&", 1, 0, OPERAND_LIST_REF},
    {"List<optional<Tensor> > const&", 1, 0, OPERAND_LIST},
    {"double", 0, 1, 0},
    {"optional<double>", 1, 1, 0},
    {"optional<long>", 2, 0, 0},
    {"ArrayRef<", 2, 0, 0},
    {"basic_string_view<", 2, 0, 0},
    {"Stream", 2, 0, 0},
    {"optional<basic_string_view<", 0, 0, 0},
    {"optional<ArrayRef<", 0, 0, 0},
    {"OptionalArrayRef<", 0, 0, 0},
};

static const char *const one_word_types[] = {
    "bool",       "long",      "signed char",      "SymInt",           "SymBool",
    "ScalarType", "Layout",    "MemoryFormat",     "Device",           "Dimname",
    "Storage",    "Generator", "array<bool, 2ul>", "array<bool, 3ul>", "array<bool, 4ul>",
    NULL};

/* The items between the parenthesis at `text` and its partner, which `end` is left after. */
static char **split_list(const char *text, const char **end)
{
    g_autoptr(GStrvBuilder) items = g_strv_builder_new();
    const char *start = text + 1;
    int depth = 0;

    for (const char *at = text; *at; at++) {
        depth += !!strchr("([<", *at) - (strchr(")]>", *at) && at[-1] != '-');
        if (depth > 1 || (depth == 1 && *at != ','))
            continue;
        g_autofree char *item = g_strstrip(g_strndup(start, at - start));
        if (*item && !g_str_equal(item, "*"))
            g_strv_builder_add(items, item);
        start = *end = at + 1;
        if (depth < 1)
            return g_strv_builder_end(items);
    }
    return NULL;
}

char **signature_parameters(const char *mangled)
{
    g_autofree char *text = symbol_demangle(mangled);
    char *list = text ? strchr(text, '(') : NULL, *to = list;
    const char *end;

    if (!list)
        return NULL;
    for (const char *from = list; *from; from++) {
        *to++ = *from;
        while (*from == ':' && (to[-1] == ':' || to[-1] == '_' || g_ascii_isalnum(to[-1])))
            to--;
    }
    *to = 0;
    return split_list(list, &end);
}

static bool is_one_word(const char *type)
{
    const size_t wrapper = strlen("optional<");

    if (g_str_has_suffix(type, "&"))
        return !strstr(type, "Tensor");
    if (!g_str_has_prefix(type, "optional<"))
        return g_strv_contains(one_word_types, type);
    g_autofree char *inner = g_strndup(type + wrapper, strlen(type + wrapper) - 1);
    return g_strv_contains(one_word_types, inner);
}

static bool find_passing(const char *type, enum optional_abi optional_abi, struct passing *passing)
{
    for (size_t i = 0; i < G_N_ELEMENTS(passings); i++) {
        *passing = passings[i];
        if (!g_str_has_prefix(type, passing->type) ||
            (i < C10_PASSINGS && optional_abi != OPTIONAL_C10))
            continue;
        return passing->kind || !strstr(type, "Tensor");
    }
    *passing = (struct passing){.integers = 1};
    return is_one_word(type);
}

struct placing {
    unsigned integers, floats, stack_words;
};

/* Assigns a parameter its register or stack word. One that does not fit in the remaining registers
 * goes wholly on the stack, and later parameters may still use them. */
static uint8_t place(struct placing *placing, const struct passing *passing)
{
    const unsigned words = passing->integers + passing->floats;
    const unsigned first = placing->integers, slot = placing->stack_words;

    if (words && first + passing->integers <= TORCH_REGISTERS &&
        placing->floats + passing->floats <= VECTOR_REGISTERS) {
        placing->integers += passing->integers;
        placing->floats += passing->floats;
        return first;
    }
    placing->stack_words += words ? words : 3;
    return TORCH_REGISTERS + slot;
}

/* These take an item of a schema: "Tensor(a!)[] out". */
static bool is_tensor(const char *item)
{
    return g_str_has_prefix(item, "Tensor");
}

static bool is_written(const char *item)
{
    return is_tensor(item) && strchr(item, '!');
}

static bool is_list(const char *item)
{
    const char *bracket = strchr(item, '['), *default_value = strchr(item, '=');

    return bracket && (!default_value || bracket < default_value);
}

static bool fits(const char *item, const char *type, uint8_t kind)
{
    if (!kind || !is_tensor(item))
        return !kind && !is_tensor(item);
    return is_list(item) == (kind >= OPERAND_ARRAY) &&
           (is_written(item) || !g_str_equal(type, "Tensor&"));
}

static bool is_returned_in_memory(char **results)
{
    if (!results[0] || results[1])
        return results[0];
    return is_list(results[0]) || (is_tensor(results[0]) && !is_written(results[0])) ||
           g_str_has_prefix(results[0], "Sym") ||
           (g_str_has_prefix(results[0], "Scalar") && !g_str_has_prefix(results[0], "ScalarType"));
}

/* libstdc++ lays a tuple out from its last element to its first. */
static bool place_results(struct signature *signature, char **results)
{
    unsigned end = 0, count = 0;

    for (char **result = results; *result; result++) {
        end += is_list(*result) ? VECTOR_WORDS : 1;
        if (results[1] && !is_tensor(*result) && !is_list(*result) &&
            !g_str_has_prefix(*result, "int") && !g_str_has_prefix(*result, "float") &&
            !g_str_has_prefix(*result, "SymInt"))
            return false;
    }
    for (char **result = results; *result; result++) {
        const uint8_t kind = is_list(*result)      ? OPERAND_VECTOR
                             : is_written(*result) ? OPERAND_TENSOR
                                                   : OPERAND_IMPL;
        end -= is_list(*result) ? VECTOR_WORDS : 1;
        if (is_tensor(*result))
            signature->operands.outputs[count++] = (struct torch_operand){kind, end, 0};
        signature->is_view |= g_str_has_prefix(*result, "Tensor(") && !is_written(*result);
    }
    return true;
}

/* An operation that returns a reference names its argument by an alias, as in "Tensor(a!)". One
 * that returns nothing has its first written argument as its output. */
static bool is_the_output(const char *item, const char *result)
{
    return is_written(item) && (!result || (is_written(result) &&
                                            strncmp(item, result, strcspn(result, "!") + 1) == 0));
}

static bool place_arguments(struct signature *signature, char *const *parameters, char **arguments,
                            const char *result, enum optional_abi optional_abi)
{
    struct tt_torch_operation *operands = &signature->operands;
    struct placing placing = {.integers = operands->in_memory};
    struct passing passing;

    for (unsigned i = 0, count = 0; arguments[i]; i++) {
        if (!find_passing(parameters[i], optional_abi, &passing) ||
            !fits(arguments[i], parameters[i], passing.kind) || count == TORCH_MAX_OPERANDS)
            return false;
        struct torch_operand operand = {passing.kind, place(&placing, &passing), i};
        if (g_str_equal(arguments[i], "bool transposed")) {
            operand.kind = OPERAND_FLAG;
            signature->transposed = (int8_t)i;
        }
        if (operand.kind)
            operands->inputs[count++] = operand;
        if (!operands->in_memory && !operands->outputs[0].kind &&
            is_the_output(arguments[i], result)) {
            operands->outputs[0].kind = operand.kind;
            operands->kept_word = operand.word;
        }
    }
    return true;
}

bool signature_derive(struct signature *signature, char *const *parameters, const char *schema,
                      enum optional_abi optional_abi)
{
    const char *rest = "", *star = strstr(schema, "*, "), *keywords = star ? star : "";
    g_auto(GStrv) arguments = split_list(schema, &rest);

    *signature = (struct signature){.transposed = NO_ARGUMENT};
    if (!arguments || !g_str_has_prefix(rest, " -> ") ||
        g_strv_length(arguments) > MAX_PARAMETERS ||
        g_strv_length(arguments) != g_strv_length((char **)parameters))
        return false;

    rest += strlen(" -> ");
    g_autofree char *list = *rest == '(' ? g_strdup(rest) : g_strconcat("(", rest, ")", NULL);
    g_auto(GStrv) results = split_list(list, &rest);
    if (!results || *rest || g_strv_length(results) > TORCH_MAX_OPERANDS)
        return false;
    for (unsigned i = 0; arguments[i]; i++) {
        signature->has_out = is_written(arguments[i]) && strstr(keywords, arguments[i]);
        signature->blank_inputs |= (uint64_t)signature->has_out << i;
    }
    signature->operands.in_memory = is_returned_in_memory(results);
    return (!signature->operands.in_memory || place_results(signature, results)) &&
           place_arguments(signature, parameters, arguments, results[0], optional_abi);
}
