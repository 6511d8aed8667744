/* Tracks whether each change to a process's code was examined while that code was still mapped.
 * Code that is loaded and unloaded between two scans may have run a runtime unseen, so it needs a
 * gap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct code_change {
    uint64_t time_ns;     /* 0 if there is none */
    uint64_t examined_ns; /* when the first scan after it had opened every file; 0 until then */
};

/* Initialise it with zeros. The dynamic linker announces the start of an unload just as it does a
 * load, so the latest change is kept apart until the next notice tells which it was. */
struct coverage {
    struct code_change earlier, latest;
};

/* Changes, unloads and ends must be noted in time order. A scan's time may be later than theirs. */
void coverage_note_change(struct coverage *coverage, uint64_t time_ns);
void coverage_note_scan(struct coverage *coverage, uint64_t time_ns);

/* Call these when a library is unloaded, and at an exec or exit. Each returns the time of the first
 * change that had not been examined by then, or 0. */
uint64_t coverage_note_unload(struct coverage *coverage, uint64_t time_ns);
uint64_t coverage_note_end(struct coverage *coverage, uint64_t time_ns);
