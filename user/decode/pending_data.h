/* Holds the tensor contents, texts and scans that BPF sends ahead of an event's record, until that
 * record comes: see bpf/common/contents.h. */
#pragma once

#include "event/event.h"

/* The slot of a tensor whose address is null, so that nothing was sent. */
#define SLOT_NO_DATA (SLOT_SCAN_ONLY - 1)

struct pending_data *pending_data_new(const struct tt_filter *filter);
void pending_data_free(struct pending_data *pending);

/* Takes a RECORD_CONTENTS or RECORD_SCAN, whose payload follows its envelope. */
void pending_data_add(struct pending_data *pending, const struct envelope *envelope);

/* Gives each tensor that has a slot its contents and its scan, or the reason for having none. */
void pending_data_claim(struct pending_data *pending, const struct envelope *envelope,
                        struct event *event);

/* NULL if the text did not arrive; the event is then marked as cut, unless the text was not
 * wanted. */
const char *pending_data_claim_text(struct pending_data *pending, const struct envelope *envelope,
                                    uint32_t slot, struct event *event);

void pending_data_drop(struct pending_data *pending, uint32_t tid);

/* Drops the data that has waited so long that its record must have been lost. */
void pending_data_expire(struct pending_data *pending, uint64_t now_ns);
