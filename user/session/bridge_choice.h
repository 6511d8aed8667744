/* Chooses between a runtime's bridge and its adapter, which give the same events, for one process.
 *
 * A bridge that is running when the process is first seen is attached in the adapter's place. Any
 * other is attached beside the adapter, which goes once the bridge has answered. The merger cuts
 * from one to the other at the bridge's first sweep, so the job never waits for the tracer. */
#pragma once

#include "session/attachment.h"
#include "session/bridge_polls.h"
#include "session/reader.h"

struct bridge_choice {
    pid_t pid;
    const GPtrArray *attachments;
    enum {
        BRIDGE_CHOICE_UNUSED,
        BRIDGE_CHOICE_CHOSEN,  /* in the adapter's place, and not yet attached */
        BRIDGE_CHOICE_OFFERED, /* beside the adapter, and not yet attached */
        BRIDGE_CHOICE_AWAITED, /* attached beside the adapter */
        BRIDGE_CHOICE_SERVING,
    } stage;
    const struct source *bridge, *adapter;
    struct bridge_polls polls;
    uint64_t polls_at_attach;
};

/* For an attachment that is being discarded. If it had a part here, the next scan chooses again,
 * and this gives the bridge, if that remains, whose links must go meanwhile. */
struct attachment *bridge_choice_forget(struct bridge_choice *choice,
                                        const struct attachment *attachment);

/* Each scan calls the first before it attaches, and the second after. */
void bridge_choice_make(struct bridge_choice *choice, const struct selection *selection,
                        struct reader *reader);
void bridge_choice_confirm(struct bridge_choice *choice);

/* For the stage BRIDGE_CHOICE_AWAITED. Gives the adapter once its links can go, and until then
 * NULL. */
struct attachment *bridge_choice_poll(struct bridge_choice *choice);

/* Waits for the events that the bridge still holds. */
void bridge_choice_finish(const struct bridge_choice *choice);
