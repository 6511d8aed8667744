/* Reads one wire record of a packet into an event. Any byte of the packet may be wrong. */
#pragma once

#include "decode/pending_data.h"

struct wire_record {
    const struct envelope *envelope;
    const char *packet;
    struct pending_data *pending;
    uint32_t offset; /* in the packet */
    struct tt_wire_record head;
};

/* False unless a whole record starts at the offset. */
bool wire_read_head(struct wire_record *record);

static inline bool wire_is_timed(const struct tt_wire_record *head)
{
    return head->kind >= TT_KIND_EXEC && !(head->flags & TT_WIRE_MOMENT);
}

/* Fills in the event. True if the record is a pipeline step, and `step`, unless NULL, is filled in
 * too. */
bool wire_decode(const struct wire_record *record, struct event *event, struct tt_step *step);
