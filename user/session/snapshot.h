/* Takes one sample of each thread of the targets, at once. It attaches no probe. */
#pragma once

#include "event/sink.h"
#include "kernel/process_table.h"

/* Calls the sink's event() for each. A thread that was never caught gets a notice. */
bool snapshot_take(const struct targets *targets, struct sink *sink, GError **error);
