#include "runtimes/litert/layout.h"

#include "arch/evaluator.h"

#include <string.h>

#define OBJECT UINT64_C(0x7fff5b0000000000)
#define OBJECT_BYTES 4096
#define MARK UINT64_C(0x5a5a0000)

/* An object in which each word holds MARK plus its own offset, so that what an accessor gives tells
 * where it came from. Single bytes are 0, which makes a variant hold its first alternative. */
struct marked_object {
    uint32_t host_memory_at; /* if not 0, the word that says "host memory" in place of its mark */
    uint32_t reads[2];       /* the first two offsets read */
    unsigned read_count;
};

static bool read_marked(uint64_t address, void *bytes, size_t size, void *context)
{
    struct marked_object *object = context;
    const uint64_t offset = address - OBJECT;

    if (offset >= OBJECT_BYTES)
        return false;
    if (object->read_count < G_N_ELEMENTS(object->reads))
        object->reads[object->read_count++] = offset;
    const uint64_t word =
        offset && offset == object->host_memory_at ? LITERT_MEMORY_HOST : MARK + offset;
    memset(bytes, 0, size);
    if (size >= sizeof(uint32_t))
        memcpy(bytes, &word, MIN(size, sizeof word));
    return true;
}

static uint32_t within_object(uint64_t offset)
{
    return offset < OBJECT_BYTES ? offset : 0;
}

/* For `LiteRtStatus get(buffer, &member)`. */
static uint32_t buffer_member(struct evaluator *evaluator, uint64_t get, uint32_t host_memory_at)
{
    struct marked_object buffer = {.host_memory_at = host_memory_at};
    struct evaluation run = {{OBJECT, SCRATCH(0)}, .read = read_marked, .context = &buffer};

    if (!evaluate(evaluator, get, &run) || (uint32_t)run.result)
        return 0;
    return within_object((uint32_t)run.scratch[0] - MARK);
}

/* Finds the model's vector of signature keys. A run first checks its index against that vector, so
 * its first two reads are the vector's ends. The evaluation may fail after that. */
static uint32_t signature_keys(struct evaluator *evaluator, uint64_t function)
{
    struct marked_object model = {0};
    struct evaluation run = {{OBJECT, UINT32_MAX}, .read = read_marked, .context = &model};

    evaluate(evaluator, function, &run);
    const uint32_t begin = MIN(model.reads[0], model.reads[1]);
    return MAX(model.reads[0], model.reads[1]) == begin + sizeof(uint64_t) ? begin : 0;
}

/* Finds the member that `set(this, std::vector<int>)` moves its argument into. The evaluator can
 * write only scratch memory, so `this` is shifted a word at a time until the member falls there. */
static uint32_t subgraph_vector(struct evaluator *evaluator, uint64_t set)
{
    const unsigned argument = SCRATCH_WORDS - 3;

    for (uint32_t offset = sizeof(uint64_t); offset < OBJECT_BYTES; offset += sizeof(uint64_t)) {
        struct evaluation run = {.arguments = {SCRATCH(0) - offset, SCRATCH(argument)}};
        run.scratch[argument] = run.scratch[argument + 1] = run.scratch[argument + 2] = MARK;
        if (evaluate(evaluator, set, &run) && run.scratch[0] == MARK && run.scratch[2] == MARK)
            return offset;
    }
    return 0;
}

static uint32_t returned_member(struct evaluator *evaluator, uint64_t get)
{
    struct evaluation run = {.arguments = {OBJECT}};

    return evaluate(evaluator, get, &run) ? within_object(run.result - OBJECT) : 0;
}

struct tt_litert_layout litert_learn_layout(const struct elf_file *file,
                                            const struct symbols *symbols, const struct symbol *run)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(file);
    const uint32_t memory =
        buffer_member(evaluator, symbols_function(symbols, "LiteRtGetTensorBufferType"), 0);
    /* The mangled name has this tag unless the build has libstdc++'s old strings. */
    const uint64_t get_name = symbols_function(symbols, "_ZNK6tflite8Subgraph7GetNameB5cxx11Ev");

    return (struct tt_litert_layout){
        .buffer_memory = memory,
        .buffer_type = buffer_member(
            evaluator, symbols_function(symbols, "LiteRtGetTensorBufferTensorType"), 0),
        .buffer_address = buffer_member(
            evaluator, symbols_function(symbols, "LiteRtGetTensorBufferHostMemory"), memory),
        .model_signatures = signature_keys(evaluator, run ? run->address : 0),
        .subgraph_inputs = subgraph_vector(
            evaluator,
            symbols_function(symbols, "_ZN6tflite8Subgraph9SetInputsESt6vectorIiSaIiEE")),
        .subgraph_outputs = subgraph_vector(
            evaluator,
            symbols_function(symbols, "_ZN6tflite8Subgraph10SetOutputsESt6vectorIiSaIiEE")),
        .subgraph_name = returned_member(
            evaluator,
            get_name ? get_name : symbols_function(symbols, "_ZNK6tflite8Subgraph7GetNameEv"))};
}
