/* Whether each change to a process's code was examined while that code was still there. Code that
 * comes and goes between two scans may have run a runtime, and needs a gap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct code_change {
    uint64_t time_ns;     /* 0 if there is none */
    uint64_t examined_ns; /* when the first scan after it had opened every file; 0 until then */
};

/* It starts as zeros. The dynamic linker announces the start of an unload just as it does a load,
 * so the latest change is kept apart until the next notice tells which it was. */
struct coverage {
    struct code_change earlier, latest;
};

/* Changes and ends come in the order of their times. A scan may be later than the next of them. */
void coverage_note_change(struct coverage *coverage, uint64_t time_ns);
void coverage_note_scan(struct coverage *coverage, uint64_t time_ns);

/* For the end of a library, and of all the code. Each gives the time of the first change that was
 * not examined by then, or 0. */
uint64_t coverage_note_unload(struct coverage *coverage, uint64_t time_ns);
uint64_t coverage_note_end(struct coverage *coverage, uint64_t time_ns);
