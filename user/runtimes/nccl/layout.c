#include "runtimes/nccl/layout.h"

#include "arch/evaluator.h"
#include "arch/stored_result.h"

#include <string.h>

#define COMMUNICATOR UINT64_C(0x7fff5b0000000000)
#define COMMUNICATOR_BYTES (64 << 20)
#define MARK 0x5a5a1234
#define UNIQUE_ID_BYTES 128 /* NCCL_UNIQUE_ID_BYTES */

/* A communicator of zeros, which notes the last field that was read. */
struct stand_in {
    const struct elf_file *file;
    uint32_t marked; /* if not 0, the offset of an int that holds MARK */
    uint32_t last_offset, last_size;
    unsigned reads;
};

/* All other memory that the file does not fill is zero too, such as NCCL's static variables. */
static bool read_stand_in(uint64_t address, void *bytes, size_t size, void *context)
{
    struct stand_in *stand_in = context;
    const uint64_t offset = address - COMMUNICATOR;

    memset(bytes, 0, size);
    if (offset >= COMMUNICATOR_BYTES)
        return !elf_offset_of(stand_in->file, address, PF_R);
    stand_in->last_offset = offset;
    stand_in->last_size = size;
    stand_in->reads++;
    if (offset && offset == stand_in->marked && size == sizeof(int32_t))
        memcpy(bytes, &(int32_t){MARK}, size);
    return true;
}

/* NCCL's functions first check their arguments and tell NVTX, by calls that give 0 for success. */
static struct evaluation evaluation_on(struct stand_in *stand_in)
{
    return (struct evaluation){.read = read_stand_in, .context = stand_in, .skips_calls = true};
}

static bool gives_mark(struct evaluator *evaluator, uint64_t get, struct stand_in *stand_in)
{
    struct evaluation run = evaluation_on(stand_in);

    run.arguments[0] = COMMUNICATOR;
    run.arguments[1] = SCRATCH(0);
    return evaluate(evaluator, get, &run) && !(uint32_t)run.result && run.scratch[0] == MARK;
}

/* For `ncclResult_t get(comm, int *)`. The first run finds the field that it reads last, and the
 * second proves that it gives that field. */
static uint32_t int_member(struct evaluator *evaluator, const struct elf_file *file, uint64_t get)
{
    struct stand_in stand_in = {.file = file};

    gives_mark(evaluator, get, &stand_in);
    stand_in.marked = stand_in.last_offset;
    return gives_mark(evaluator, get, &stand_in) ? stand_in.marked : 0;
}

/* Newer versions give NVTX the hash, which is all that ncclSend itself reads of the communicator.
 * The evaluation may fail after that. */
static bool sending_reads(struct evaluator *evaluator, const struct elf_file *file, uint64_t send,
                          uint32_t hash)
{
    struct stand_in stand_in = {.file = file};
    struct evaluation run = evaluation_on(&stand_in);

    run.arguments[4] = COMMUNICATOR;
    evaluate(evaluator, send, &run);
    return stand_in.reads == 1 && stand_in.last_offset == hash &&
           stand_in.last_size == sizeof(uint64_t);
}

struct tt_nccl_layout nccl_learn_layout(const struct elf_file *file, const struct symbols *symbols)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(file);
    const uint64_t get_rank = symbols_function(symbols, "ncclCommUserRank");
    const uint32_t rank = int_member(evaluator, file, get_rank);
    const uint32_t size = int_member(evaluator, file, symbols_function(symbols, "ncclCommCount"));

    if (rank <= sizeof(uint64_t) || !size || size == rank)
        return (struct tt_nccl_layout){0};
    /* The hash has no accessor. It precedes the rank in NCCL's source, and the code must confirm
     * that. Older versions do so where they hash the unique id, in the accessors' source file. */
    const uint32_t hash = rank - sizeof(uint64_t);
    const bool has_hash =
        sending_reads(evaluator, file, symbols_function(symbols, "ncclSend"), hash) ||
        stored_result_is_near(file, get_rank, UNIQUE_ID_BYTES, hash);

    return (struct tt_nccl_layout){.hash = has_hash ? hash : 0, .rank = rank, .size = size};
}
