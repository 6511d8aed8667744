#include "runtimes/c10d/decode.h"

#include "runtimes/c10d/layout.h"
#include "runtimes/torch/tensors.h"

#include <string.h>

#define NO_CONTENTS UINT64_MAX

static const char *const transfer_names[] = {[C10D_SEND] = "gloo:send",
                                             [C10D_RECEIVE] = "gloo:recv",
                                             [C10D_RECEIVE_ANY] = "gloo:recvAnySource"};

static bool is_transfer(const struct c10d_work *work)
{
    return work->described_by >= C10D_SEND && work->described_by <= C10D_RECEIVE_ANY;
}

/* Those of the inputs; or of the outputs, for work that only receives. */
static void add_bytes(struct event *event)
{
    uint64_t bytes = 0;

    for (unsigned i = 0; i < event->tensor_count; i++) {
        const struct tensor *tensor = &event->tensors[i];
        uint64_t size = torch_dtype_size(tensor->dtype);
        if (tensor->role != event->tensors[0].role)
            break;
        if (tensor->rank == UNKNOWN_RANK || !size)
            return;
        for (int dimension = 0; dimension < tensor->rank; dimension++)
            size *= (uint64_t)tensor->shape[dimension];
        bytes += size;
    }
    if (!event->inputs_cut)
        event_add_int(event, BYTES_KEY, (int64_t)bytes);
}

static void add_group(struct event *event, const struct c10d_work *work)
{
    const char *name = event_keep_text(event, work->group_name, sizeof work->group_name);

    if (work->rank < 0 || work->rank >= work->size) {
        notice_once(
            "collectives are shown without their groups, which are not laid out as expected");
        return;
    }
    if (*name)
        event_add_text(event, GROUP_KEY, name);
    event_add_int(event, GROUP_SIZE_KEY, work->size)->lengthy = true;
    event_add_int(event, GROUP_RANK_KEY, work->rank)->lengthy = true;
    if (!is_transfer(work))
        event_add_int(event, SEQ_KEY, work->seq);
    else if (work->described_by != C10D_RECEIVE_ANY)
        event_add_int(event, PEER_KEY, work->peer);
    if (strcmp(name, DEFAULT_GROUP) == 0)
        event_add_int(event, RANK_KEY, work->rank);
}

static void decode_submission(const struct torch_call *call, size_t size, struct event *event)
{
    const struct c10d_work *work = (const void *)(call + 1);
    const char *details = (const char *)work;
    const size_t inputs_end = CLAMP(work->inputs_end, sizeof *work, size);

    event->kind = TT_KIND_EXEC;
    event->engine = "cpu";
    event->time_ns = work->start_ns;
    event->name = is_transfer(work) ? transfer_names[work->described_by]
                                    : event_keep_text(event, work->title, sizeof work->title);
    event->cut = call->cut;
    event->inputs_cut = call->cut & CUT_TENSORS && inputs_end == size;
    torch_decode_tensors(details + sizeof *work, inputs_end - sizeof *work, TENSOR_IN, NO_CONTENTS,
                         event);
    torch_decode_tensors(details + inputs_end, size - inputs_end, TENSOR_OUT, NO_CONTENTS, event);
    add_group(event, work);
    add_bytes(event);
}

void c10d_decode(G_GNUC_UNUSED struct source *source, const struct envelope *envelope,
                 const void *payload, struct event *event)
{
    event->components = TT_COLLECTIVE;
    event_add_int(event, WORK_KEY, (int64_t)envelope->call.result);
    if (envelope->size >= sizeof(struct torch_call) + sizeof(struct c10d_work)) {
        decode_submission(payload, envelope->size - sizeof(struct torch_call), event);
    } else {
        event->kind = KIND_COMPLETION;
        event->status = envelope->call.start_ns ? STATUS_FAILED : STATUS_OK;
    }
}
