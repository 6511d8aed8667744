/* The blocks that have been allocated since tracing began, and not yet freed: one pool for each
 * process, runtime and engine. */
#pragma once

#include "event/event.h"

struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);

/* Adds `live_bytes` to an alloc or a free, and `bytes` to the free of a known block. */
void ledger_enter(struct ledger *ledger, struct event *event);

/* Pid 0 is every process. */
void ledger_end_process(struct ledger *ledger, uint32_t pid, uint64_t time_ns);
