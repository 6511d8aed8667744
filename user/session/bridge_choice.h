/* Chooses between a runtime's bridge and its adapter, which give the same events, for one process.
 *
 * If the bridge is already running when the process is first seen, it is attached instead of the
 * adapter. Otherwise both are attached, and the adapter is removed once the bridge has seen its
 * probes. The merger switches from one to the other at the bridge's first sweep (see
 * decode/merger.h). */
#pragma once

#include "session/attachment.h"
#include "session/bridge_polls.h"
#include "session/reader.h"

struct bridge_choice {
    pid_t pid;
    const GPtrArray *attachments;
    enum {
        BRIDGE_CHOICE_UNUSED,
        BRIDGE_CHOICE_CHOSEN,   /* in the adapter's place, and not yet attached */
        BRIDGE_CHOICE_OFFERED,  /* beside the adapter, and not yet attached */
        BRIDGE_CHOICE_STARTING, /* attached beside the adapter */
        BRIDGE_CHOICE_SERVING,
    } stage;
    const struct source *bridge, *adapter;
    struct bridge_polls polls;
    uint64_t polls_at_attach;
};

/* Call it when an attachment is discarded. If the choice involved that attachment, it is reset, for
 * the next scan to make again. Then returns the bridge's attachment, if there still is one, which
 * the caller must unlink. */
struct attachment *bridge_choice_forget(struct bridge_choice *choice,
                                        const struct attachment *attachment);

/* A scan calls bridge_choice_make() before it attaches, and bridge_choice_confirm() after. */
void bridge_choice_make(struct bridge_choice *choice, const struct selection *selection,
                        struct reader *reader);
void bridge_choice_confirm(struct bridge_choice *choice);

/* Call it only in BRIDGE_CHOICE_STARTING. Returns the adapter once the bridge has taken over, for
 * the caller to unlink; NULL until then. */
struct attachment *bridge_choice_poll(struct bridge_choice *choice);

/* Waits for the events that the bridge still holds. */
void bridge_choice_finish(const struct bridge_choice *choice);
