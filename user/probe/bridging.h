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
    const GArray *attachments;
    enum {
        BRIDGING_UNUSED,
        BRIDGING_CHOSEN,  /* in the adapter's place, and not yet attached */
        BRIDGING_OFFERED, /* beside the adapter, and not yet attached */
        BRIDGING_AWAITED, /* attached beside the adapter */
        BRIDGING_SERVING,
    } stage;
    const struct source *bridge, *adapter;
    uint64_t code_start, looks_address; /* of the bridge, in the process */
    uint64_t looks;                     /* when it was attached */
};

/* Whether exec has taken the bridge away. Nothing else unmaps it. */
bool bridging_is_stale(const struct bridging *bridging, const GArray *mappings);

/* Each scan calls the first before it attaches, and the second after. */
void bridging_choose(struct bridging *bridging, unsigned first_new,
                     const struct selection *selection, struct reader *reader);
void bridging_confirm(struct bridging *bridging);

/* For the stage BRIDGING_AWAITED. Gives the adapter once its links can go, and until then NULL. */
struct attachment *bridging_poll(struct bridging *bridging);

/* Waits for the events that the bridge still holds. */
void bridging_finish(const struct bridging *bridging);
