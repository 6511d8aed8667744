/* The tracer's side of the Python package's PyTorch bridge, whose events come as the header's. */
#pragma once

#include "runtimes/runtime.h"

bool torch_is_bridge(const struct source *source);

/* Whether the bridge gives all that this source would, and for less. It sends no contents, and it
 * pays for operations that are not selected. */
bool torch_bridge_replaces(const struct source *adapter, const struct selection *selection);

/* Whether operations inside others are shown. */
bool torch_shows_inner(const struct selection *selection);

enum bridge_state {
    BRIDGE_READY,
    BRIDGE_STUCK, /* its process is stopped, or starved */
    BRIDGE_GONE,  /* its thread has ended, or stayed in the parent of a fork */
};

/* Waits until the bridge has acted on the gates as they are now, and sent every event so far.
 * `code_start` is where its code is mapped. */
enum bridge_state torch_bridge_await(const struct source *bridge, pid_t pid, uint64_t code_start);

/* Adds what the adapter tells from an operation's name: its components and its work. */
void torch_complete_bridged(struct event *event);
