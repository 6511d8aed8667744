/* Chooses between PyTorch's bridge and its adapter, which give the same events, for one process.
 *
 * A bridge that is running when the process is first seen is attached in the adapter's place. Any
 * other is attached beside the adapter, which goes once the bridge has answered. The merger cuts
 * from one to the other at the bridge's first sweep, so the job never waits for the tracer. */
#pragma once

#include "probe/attachment.h"
#include "probe/reader.h"

struct bridging {
    pid_t pid;
    const GPtrArray *attachments;
    enum {
        BRIDGING_UNUSED,
        BRIDGING_CHOSEN,  /* in the adapter's place, and not yet attached */
        BRIDGING_OFFERED, /* beside the adapter, and not yet attached */
        BRIDGING_AWAITED, /* attached beside the adapter */
        BRIDGING_SERVING,
    } stage;
    const struct source *bridge, *adapter;
    uint64_t looks_address; /* of the bridge, in the process */
    uint64_t looks;         /* when it was attached */
};

/* For an attachment that is being discarded. If it had a part here, the next scan chooses again,
 * and this gives the bridge, if that remains, whose links must go meanwhile. */
struct attachment *bridging_forget(struct bridging *bridging, const struct attachment *attachment);

/* Each scan calls the first before it attaches, and the second after. */
void bridging_choose(struct bridging *bridging, const struct selection *selection,
                     struct reader *reader);
void bridging_confirm(struct bridging *bridging);

/* For the stage BRIDGING_AWAITED. Gives the adapter once its links can go, and until then NULL. */
struct attachment *bridging_poll(struct bridging *bridging);

/* Waits for the events that the bridge still holds. */
void bridging_finish(const struct bridging *bridging);
