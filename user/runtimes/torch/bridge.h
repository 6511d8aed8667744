/* The tracer's side of the Python package's PyTorch bridge, whose events come as the header's. */
#pragma once

#include "runtimes/runtime.h"

bool torch_is_bridge(const struct source *source);

/* Whether the bridge gives all that this source would, and for less. It sends no contents, and it
 * pays for operations that are not selected. */
bool torch_bridge_replaces(const struct source *adapter, const struct selection *selection);

/* Whether operations inside others are shown. */
bool torch_shows_inner(const struct selection *selection);

/* The bridge counts how often it has looked at its gates and acted. The count is 0 if its thread
 * has ended, or stayed in the parent of a fork, or if it cannot be read. */
#define LOOKS_AT_LOAD 1 /* until its constructor has run */

/* `code_start` is where the bridge's code is mapped. */
uint64_t torch_bridge_looks_address(const struct source *bridge, uint64_t code_start);
uint64_t torch_bridge_looks(pid_t pid, uint64_t address);

/* Whether it has acted on the gates as they were at the earlier count. */
bool torch_bridge_has_acted(uint64_t earlier_looks, uint64_t looks);

enum bridge_state {
    BRIDGE_READY,
    BRIDGE_STUCK, /* its process is stopped, or starved */
    BRIDGE_GONE,  /* its count is 0 */
};

/* Waits until the bridge has acted on the gates as they are now, and sent every event so far. */
enum bridge_state torch_bridge_await(pid_t pid, uint64_t looks_address);

/* Adds what the adapter tells from an operation's name: its components and its work. */
void torch_complete_bridged(struct event *event);
