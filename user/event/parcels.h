/* The contents that BPF has sent for events whose records are yet to come: see bpf/contents.h. */
#pragma once

#include "event/event.h"

/* The slot of a tensor whose address is null, so that nothing was sent. */
#define SLOT_NO_DATA (SLOT_SCAN_ONLY - 1)

struct parcels *parcels_new(const struct tt_filter *filter);
void parcels_free(struct parcels *parcels);

/* Takes a RECORD_CONTENTS or RECORD_SCAN, whose payload follows its envelope. */
void parcels_add(struct parcels *parcels, const struct envelope *envelope);

/* Gives each tensor that has a slot its contents and its scan, or the reason for having none. */
void parcels_claim(struct parcels *parcels, const struct envelope *envelope, struct event *event);

/* NULL if it did not arrive; the event is then cut, unless the text was not wanted. */
const char *parcels_claim_text(struct parcels *parcels, const struct envelope *envelope,
                               uint32_t slot, struct event *event);

void parcels_drop(struct parcels *parcels, uint32_t tid);

/* Drops those whose records were lost. */
void parcels_expire(struct parcels *parcels, uint64_t now_ns);
