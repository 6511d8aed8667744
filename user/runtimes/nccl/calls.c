#include "runtimes/nccl/calls.h"

#include "nccl/nccl.h"
#include "runtimes/nccl/functions.h"

#include <inttypes.h>

/* These numbers are nccl.h's, which later versions only add to. */
#define IN_PROGRESS 7 /* no error: a communicator that does not block goes on in the background */
static const char *const ops[] = {"sum", "prod", "max", "min", "avg"};
static const enum tt_dtype dtypes[] = {TT_I8,  TT_U8,  TT_I32, TT_U32,  TT_I64,     TT_U64,
                                       TT_F16, TT_F32, TT_F64, TT_BF16, TT_F8_E4M3, TT_F8_E5M2};

static uint64_t argument(const struct nccl_call *call, unsigned position)
{
    return call->arguments[position - 1];
}

static int32_t int_argument(const struct nccl_call *call, unsigned position)
{
    return (int32_t)argument(call, position);
}

/* False for a null or wild communicator, and for a library whose layout is unknown. */
static bool has_group(const struct nccl_call *call)
{
    return call->rank >= 0 && call->rank < call->size;
}

static struct attribute *add_hex(struct event *event, const char *key, uint64_t value)
{
    char text[sizeof "0x" + 16];

    return event_add_text(
        event, key, event_keep(event, text, g_snprintf(text, sizeof text, "0x%" PRIx64, value)));
}

static void add_communicator(struct event *event, const struct nccl_call *call, uint64_t address)
{
    const bool has_hash = has_group(call) && call->hash;

    if (has_hash)
        add_hex(event, GROUP_KEY, call->hash);
    if (has_group(call)) {
        event_add_int(event, GROUP_SIZE_KEY, call->size);
        event_add_int(event, GROUP_RANK_KEY, call->rank);
    }
    add_hex(event, "comm", address)->lengthy = has_hash;
}

static void add_buffer(struct event *event, const struct nccl_function *function,
                       const struct nccl_call *call)
{
    const uint32_t type = argument(call, function->count + 1);
    const enum tt_dtype dtype = type < G_N_ELEMENTS(dtypes) ? dtypes[type] : 0;
    const int64_t count = argument(call, function->count);
    enum nccl_buffer buffer = function->buffer;
    int64_t bytes;

    if (buffer == NCCL_SCATTERS && has_group(call))
        buffer = call->rank == int_argument(call, function->root) ? NCCL_SENDS_EACH : NCCL_RECEIVES;
    const bool is_plain = buffer == NCCL_SENDS || buffer == NCCL_RECEIVES;
    const int64_t parts = is_plain ? 1 : call->size;
    struct tensor *tensor = event_add_tensor(
        event, buffer == NCCL_RECEIVES ? TENSOR_OUT : TENSOR_IN, dtype_name(dtype));

    tensor->device = "gpu";
    if (count < 0 || !(is_plain || has_group(call)))
        return;
    tensor->rank = is_plain ? 1 : 2;
    tensor->shape[0] = parts;
    tensor->shape[tensor->rank - 1] = count;
    if (dtype && !__builtin_mul_overflow(count, parts * tt_dtype_size(dtype), &bytes))
        event_add_int(event, BYTES_KEY, bytes);
}

static void open_call(struct event *event, const struct nccl_function *function,
                      const struct nccl_call *call)
{
    event->kind = TT_KIND_EXEC;
    event->components = TT_COLLECTIVE;
    event->engine = "gpu";
    event->name = function->name;
    if (!function->communicator)
        return;
    add_communicator(event, call, argument(call, function->communicator));
    if (function->count)
        add_buffer(event, function, call);
    if (function->op) {
        const uint32_t op = argument(call, function->op);
        event_add_text(event, "op", op < G_N_ELEMENTS(ops) ? ops[op] : "custom");
    }
    if (function->root)
        event_add_int(event, "root", int_argument(call, function->root));
    if (function->peer)
        event_add_int(event, PEER_KEY, int_argument(call, function->peer));
    event_add_int(event, STREAM_KEY, argument(call, function->communicator + 1));
}

static void close_call(struct event *event, uint32_t status)
{
    if (status)
        event_add_int(event, STATUS_KEY, status);
    if (status && status != IN_PROGRESS)
        event->status = STATUS_FAILED;
}

void nccl_decode_call(const struct envelope *envelope, const void *payload, struct event *event)
{
    if (envelope->type == RECORD_OPEN)
        open_call(event, &nccl_functions[NCCL_ROW(envelope->function)], payload);
    else
        close_call(event, envelope->call.result);
}
