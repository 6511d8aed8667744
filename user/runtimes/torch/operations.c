#include "runtimes/torch/operations.h"

#include "runtimes/torch/components.h"
#include "runtimes/torch/flops.h"

#include <stdlib.h>
#include <string.h>

#define NAMESPACE "aten::"
#define FUNCTION_PREFIX "_ZN2at4_ops"
#define MAX_OPERATIONS 16384
#define MAX_SCHEMA 4096
#define MAX_CANDIDATES (1 << 20)

/* How sure a match of a schema is, weakest first. The library holds each schema as a string, among
 * others that look alike. A linker may also store it as the tail of a longer one: "sin(Tensor self)
 * -> Tensor" in that of asin. */
enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_TAIL_OF_PREDICATE, /* as is_conj is to conj */
    EVIDENCE_TAIL,
    EVIDENCE_QUALIFIED, /* follows "aten::", as in TorchScript's tables */
    EVIDENCE_WHOLE,
};

struct match {
    char **parameters;
    enum evidence evidence;
};

struct search {
    struct operations *operations;
    struct match *matches; /* by operation */
    unsigned candidates;
};

/* "add_Tensor" for at::_ops::add_Tensor::call; NULL for any other symbol. */
static char *struct_name(const struct symbol *symbol)
{
    char *name;
    const size_t length = strtoul(symbol->name + strlen(FUNCTION_PREFIX), &name, 10);

    return symbol->is_function && length < MIN(strlen(name), TORCH_MAX_NAME) &&
                   g_str_has_prefix(name + length, "4callE")
               ? g_strndup(name, length)
               : NULL;
}

static void add_operation(struct operations *operations, const struct symbol *symbol, char *key)
{
    const struct operation operation = {symbol, g_strconcat(NAMESPACE, key, NULL),
                                        .overload = g_strdup("")};

    g_array_append_val(operations->all, operation);
    g_hash_table_insert(operations->by_name, key, GUINT_TO_POINTER(operations->all->len));
    if (optional_abi_in(symbol->name) == OPTIONAL_C10)
        operations->optional_abi = OPTIONAL_C10;
}

static int index_of(const struct operations *operations, const char *key)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(operations->by_name, key)) - 1;
}

/* Where equally good schemas disagree, the operation is left undecoded. */
static void consider(struct search *search, unsigned index, const char *schema,
                     enum evidence evidence)
{
    struct operation *operation = operation_at(search->operations, index);
    struct match *match = &search->matches[index];
    const size_t name_length = strcspn(schema, ".("), head_length = strcspn(schema, "(");
    struct signature signature;

    if (evidence < match->evidence || !match->parameters || search->candidates++ > MAX_CANDIDATES ||
        !signature_derive(&signature, match->parameters, schema + head_length,
                          search->operations->optional_abi))
        return;
    if (evidence == match->evidence) {
        operation->decoded &= memcmp(&signature.operands, &operation->signature.operands,
                                     offsetof(struct tt_torch_operation, in_memory) + 1) == 0;
        return;
    }
    match->evidence = evidence;
    g_free(operation->name);
    g_free(operation->overload);
    operation->name = g_strdup_printf(NAMESPACE "%.*s", (int)name_length, schema);
    operation->overload = name_length < head_length
                              ? g_strndup(schema + name_length + 1, head_length - name_length - 1)
                              : g_strdup("");
    operation->signature = signature;
    operation->decoded = true;
}

static void consider_tails(struct search *search, const char *text)
{
    const size_t length = strcspn(text, "(");
    char key[TORCH_MAX_NAME];

    if (length >= sizeof key || !text[length])
        return;
    g_strlcpy(key, text, length + 1);
    g_strdelimit(key, ".", '_');
    for (size_t start = 0; start < length; start++) {
        const int index = index_of(search->operations, key + start);
        if (index < 0)
            continue;
        const bool qualified = start == strlen(NAMESPACE) && g_str_has_prefix(text, NAMESPACE);
        const enum evidence as_tail =
            g_str_has_suffix(text, "bool") ? EVIDENCE_TAIL_OF_PREDICATE : EVIDENCE_TAIL;
        consider(search, index, text + start,
                 start == 0  ? EVIDENCE_WHOLE
                 : qualified ? EVIDENCE_QUALIFIED
                             : as_tail);
    }
}

/* Called for each piece of .rodata. Pieces overlap, so a string that is cut off here is whole in a
 * neighbouring piece. */
static void find_schemas(const char *bytes, size_t size, G_GNUC_UNUSED uint64_t offset,
                         void *search)
{
    const char *end = bytes + size, *arrow;

    while ((arrow = memmem(bytes, end - bytes, ") -> ", 5))) {
        const char *before = memrchr(bytes, 0, arrow - bytes);
        if (!(bytes = memchr(arrow, 0, end - arrow)))
            return;
        if (before && bytes - before < MAX_SCHEMA)
            consider_tails(search, before + 1);
    }
}

enum { CTC_LOG_ALPHA_RESULT = 1, CTC_LOG_ALPHA_ARGUMENT = 6 };

/* Marks the tensors whose memory may be uninitialised, which schemas do not tell. */
static void mark_blanks(struct signature *signature, const char *name)
{
    static const char *const overwriting[] = {
        "copy_",      "fill_",        "zero_",          "uniform_",       "normal_", "random_",
        "bernoulli_", "exponential_", "_foreach_copy_", "_foreach_zero_", NULL};

    if (strstr(name, "empty") || strstr(name, "resize") || g_str_equal(name, NAMESPACE "set_"))
        signature->blank_inputs = signature->blank_outputs = UINT64_MAX;
    signature->blank_inputs |= g_strv_contains(overwriting, name + strlen(NAMESPACE));
    /* log_alpha is written only as far as each sequence reaches. */
    if (g_str_equal(name, NAMESPACE "_ctc_loss"))
        signature->blank_outputs |= 1U << CTC_LOG_ALPHA_RESULT;
    if (g_str_equal(name, NAMESPACE "_ctc_loss_backward"))
        signature->blank_inputs |= 1U << CTC_LOG_ALPHA_ARGUMENT;
}

static void match_schemas(struct operations *operations, const struct elf_file *file)
{
    const GElf_Shdr *constants = elf_section_named(file, ".rodata");
    g_autofree struct match *matches = g_new0(struct match, operations->all->len);

    for (unsigned i = 0; i < operations->all->len; i++)
        matches[i].parameters = signature_parameters(operation_at(operations, i)->function->name);
    if (constants)
        elf_scan_section(file, constants, MAX_SCHEMA, find_schemas,
                         &(struct search){operations, matches, 0});
    for (unsigned i = 0; i < operations->all->len; i++) {
        struct operation *operation = operation_at(operations, i);
        if (!operation->decoded)
            operation->signature = (struct signature){.transposed = NO_ARGUMENT};
        operation->signature.operands.components =
            torch_components(operation->name, operation->signature.is_view);
        mark_blanks(&operation->signature, operation->name);
        operation->flops_rule = flops_rule_for(operation->name);
        g_strfreev(matches[i].parameters);
    }
}

static int compare_addresses(const void *left, const void *right)
{
    const uint64_t a = (*(struct symbol *const *)left)->address;
    const uint64_t b = (*(struct symbol *const *)right)->address;

    return (a > b) - (a < b);
}

struct operations *operations_find(const struct elf_file *file)
{
    struct operations *operations = g_new(struct operations, 1);

    *operations = (struct operations){
        symbols_find(file, SYMBOLS_EXPORTED, (const char *[]){FUNCTION_PREFIX, NULL}),
        g_array_new(false, false, sizeof(struct operation)),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), OPTIONAL_STD};
    /* Probes that are added in order of address lie together in the kernel's memory, which saves
     * cache misses. */
    g_ptr_array_sort(operations->symbols->all, compare_addresses);
    for (unsigned i = 0; i < operations->symbols->all->len; i++) {
        const struct symbol *symbol = operations->symbols->all->pdata[i];
        char *key = operations->all->len < MAX_OPERATIONS ? struct_name(symbol) : NULL;
        if (key)
            add_operation(operations, symbol, key);
    }
    if (!operations->all->len) {
        operations_free(operations);
        return NULL;
    }
    match_schemas(operations, file);
    return operations;
}

void operations_free(struct operations *operations)
{
    for (unsigned i = 0; i < operations->all->len; i++) {
        g_free(operation_at(operations, i)->name);
        g_free(operation_at(operations, i)->overload);
    }
    g_array_unref(operations->all);
    g_hash_table_unref(operations->by_name);
    symbols_free(operations->symbols);
    g_free(operations);
}

const struct operation *operation_named(const struct operations *operations, const char *name,
                                        const char *overload)
{
    if (!g_str_has_prefix(name, NAMESPACE))
        return NULL;
    g_autofree char *key =
        g_strjoin("_", name + strlen(NAMESPACE), *overload ? overload : NULL, NULL);
    const int index = index_of(operations, key);
    return index < 0 ? NULL : operation_at(operations, index);
}
