#include "runtimes/halide/pipelines.h"

#include "arch/evaluator.h"
#include "decode/shortfall.h"

#include <string.h>

#define METADATA_VERSION 1
#define MAX_ARGUMENTS 4096
#define MAX_PIPELINES 4096
#define INTEGER_REGISTERS 6
#define FLOAT_REGISTERS 8

/* halide_filter_metadata_t */
struct metadata {
    int32_t version, argument_count;
    uint64_t arguments, target, name;
};

/* halide_filter_argument_t */
struct argument {
    uint64_t name;
    enum { SCALAR, INPUT_BUFFER, OUTPUT_BUFFER } kind;
    int32_t rank;
    struct halide_type type;
    uint64_t estimates[5];
};

/* How many argument registers and stack words are used so far, by the System V calling
 * convention. */
struct passing {
    unsigned integers, floats, words;
};

static unsigned pass(struct passing *used, const struct argument *argument)
{
    /* Halide passes 16-bit floats as their bits. */
    const bool is_float = argument->kind == SCALAR && argument->type.code == HALIDE_FLOAT &&
                          argument->type.bits >= 32;

    if (is_float && used->floats < FLOAT_REGISTERS)
        return used->floats++;
    if (!is_float && used->integers < INTEGER_REGISTERS)
        return used->integers++;
    return INTEGER_REGISTERS + used->words++;
}

static void add_buffer(struct pipeline *pipeline, unsigned place, bool output)
{
    struct tt_halide_buffers *buffers = &pipeline->buffers;

    if (buffers->count == HALIDE_MAX_BUFFERS) {
        pipeline->cut = true;
        return;
    }
    buffers->outputs |= (uint32_t)output << buffers->count;
    buffers->places[buffers->count++] = place;
}

static bool read_signature(const struct elf_file *file, struct evaluator *evaluator,
                           uint64_t function, struct pipeline *pipeline)
{
    struct evaluation call = {0};
    struct passing used = {0};
    struct metadata metadata;
    struct argument argument;
    uint64_t arguments;

    if (!evaluate(evaluator, function, &call) ||
        !elf_read(file, call.result, &metadata, sizeof metadata) ||
        metadata.version != METADATA_VERSION || (uint32_t)metadata.argument_count > MAX_ARGUMENTS ||
        !pointers_read(evaluator_pointers(evaluator),
                       call.result + offsetof(struct metadata, arguments), &arguments))
        return false;
    for (int i = 0; i < metadata.argument_count; i++) {
        if (!elf_read(file, arguments + i * sizeof argument, &argument, sizeof argument) ||
            argument.kind > OUTPUT_BUFFER || argument.type.code > HALIDE_BFLOAT)
            return false;
        const unsigned place = pass(&used, &argument);
        if (argument.kind != SCALAR)
            add_buffer(pipeline, place, argument.kind == OUTPUT_BUFFER);
    }
    return pipeline->buffers.count;
}

static const struct symbol *twin(const struct symbols *symbols, const char *name,
                                 const char *ending)
{
    g_autofree char *whole = g_strconcat(name, ending, NULL);
    const struct symbol *symbol = symbols_get(symbols, whole);

    return symbol && symbol->is_function ? symbol : NULL;
}

static void add_pipelines(struct pipelines *pipelines, const struct elf_file *file, char **names)
{
    g_autoptr(Evaluator) evaluator = NULL;
    struct shortfall unknown = {0};

    for (char **name = names; *name; name++) {
        struct pipeline pipeline = {.symbol = twin(pipelines->symbols, *name, "")};
        const struct symbol *metadata = twin(pipelines->symbols, *name, "_metadata");

        if (!pipeline.symbol || !metadata)
            continue;
        if (!evaluator)
            evaluator = evaluator_new(file);
        if (read_signature(file, evaluator, metadata->address, &pipeline))
            g_array_append_val(pipelines->all, pipeline);
        else
            shortfall_add(&unknown, *name);
    }
    shortfall_report(&unknown, file, "not traced: the Halide metadata has an unknown form");
}

static void loop_free(void *pointer)
{
    struct loop *loop = pointer;

    g_free(loop->func);
    g_free(loop->variable);
    g_free(loop);
}

/* blur_par_for_rows_s0_y_rebased is the loop over y in the pure stage of the Func `rows`. */
static void add_loops(struct pipelines *pipelines)
{
    g_autoptr(GRegex) form =
        g_regex_new("_par_for_(.+?)_s(\\d{1,4})_(.+?)(_rebased)?(_\\d+)?$", G_REGEX_RAW, 0, NULL);

    for (unsigned i = 0; i < pipelines->symbols->all->len; i++) {
        const struct symbol *symbol = pipelines->symbols->all->pdata[i];
        g_autoptr(GMatchInfo) match = NULL;

        if (!g_regex_match(form, symbol->name, 0, &match))
            continue;
        g_autofree char *stage = g_match_info_fetch(match, 2);
        struct loop *loop = g_new(struct loop, 1);
        *loop = (struct loop){g_match_info_fetch(match, 1), g_match_info_fetch(match, 3),
                              (int)g_ascii_strtoll(stage, NULL, 10)};
        g_hash_table_insert(pipelines->loops, GSIZE_TO_POINTER(symbol->address), loop);
    }
}

static char **candidate_names(const struct elf_file *file)
{
    g_autoptr(Symbols) wrappers = symbols_find_ending(file, SYMBOLS_ALL, "_argv");
    GPtrArray *names = g_ptr_array_new();
    struct shortfall excess = {0};

    for (unsigned i = 0; i < wrappers->all->len; i++) {
        const struct symbol *wrapper = wrappers->all->pdata[i];
        const size_t length = strlen(wrapper->name) - strlen("_argv");
        if (!wrapper->is_function || !length)
            continue;
        if (names->len < MAX_PIPELINES)
            g_ptr_array_add(names, g_strndup(wrapper->name, length));
        else
            shortfall_add(&excess, wrapper->name);
    }
    shortfall_report(&excess, file, OVER_THE_LIMIT);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, false);
}

struct pipelines *pipelines_find(const struct elf_file *file)
{
    g_auto(GStrv) names = candidate_names(file);
    struct pipelines *pipelines = g_new(struct pipelines, 1);

    *pipelines = (struct pipelines){g_array_new(false, false, sizeof(struct pipeline)),
                                    g_hash_table_new_full(NULL, NULL, NULL, loop_free), NULL};
    if (*names) {
        pipelines->symbols = symbols_find(file, SYMBOLS_ALL, (const char *const *)names);
        add_pipelines(pipelines, file, names);
        add_loops(pipelines);
    }
    return pipelines;
}

void pipelines_free(struct pipelines *pipelines)
{
    g_array_unref(pipelines->all);
    g_hash_table_unref(pipelines->loops);
    g_clear_pointer(&pipelines->symbols, symbols_free);
    g_free(pipelines);
}
