/* Reads a bridge's poll counter from its process. At each poll the bridge reads its gates (the
 * semaphores that enable its probes), acts on them and sends all batches. */
#pragma once

#include "decode/source.h"

#define POLLS_AT_LOAD 1 /* the count until the bridge's constructor has run */

struct bridge_polls {
    pid_t pid;
    uint64_t address;
};

/* `code_start` is where the bridge's code is mapped. */
struct bridge_polls bridge_polls_in(pid_t pid, const struct source *bridge, uint64_t code_start);

/* 0 if the bridge's thread has ended or was left behind by a fork, or if the count cannot be
 * read. */
uint64_t bridge_polls_count(const struct bridge_polls *polls);

/* Whether the bridge has acted on the gates as they were when `earlier_count` was read. */
bool bridge_has_acted(uint64_t earlier_count, uint64_t count);

enum bridge_state {
    BRIDGE_READY,
    BRIDGE_STUCK, /* its process is stopped, or starved */
    BRIDGE_GONE,  /* its count is 0 */
};

/* Waits until the bridge has acted on the gates as they are now, and sent every event so far. */
enum bridge_state bridge_polls_await(const struct bridge_polls *polls);
