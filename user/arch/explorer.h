/* Follows machine code in which only some values are known, without running it. That yields the
 * constant arguments of a call that a thread did not make, and the places where a function stores
 * its own.
 *
 * It uses the evaluator's instructions, but does not fail: the result of any other instruction is
 * unknown, as is whatever depends on an unknown value. A branch on one is followed both ways, and
 * shorter paths are reported first. A store to an unknown address is taken to change nothing. */
#pragma once

#include "arch/evaluator.h"

struct path;

struct path_value {
    bool is_known;
    uint64_t value;
    uint64_t origin; /* if unknown: where it was loaded from, or its call's first argument; or 0 */
};

struct path_store {
    uint64_t address;
    uint32_t size;
    struct path_value stored;
};

struct path_call {
    uint64_t callee; /* 0 if unknown, as for another library's function */
    uint64_t return_address;
    unsigned number;          /* how many calls the path has made before */
    struct path_value result; /* may be set, for a call that is skipped */
};

enum call_choice { CALL_SKIP, CALL_ENTER, CALL_END_PATH, CALL_END_ALL };

/* The registers that a call preserves, in the order of copy_saved_registers() in BPF. */
#define SAVED_REGISTER_COUNT 6

struct exploration {
    uint64_t start;

    /* At a function's entry, these are its arguments, of which the seventh is on the stack. */
    const uint64_t *arguments;
    unsigned argument_count;

    /* At a return address, these are what the call gave, and optionally the thread's state. */
    uint64_t result;
    const uint64_t *saved_registers;
    uint64_t stack_pointer;
    uint64_t load_address; /* of the file; `start`, callees and pointers all include it */

    /* Optional. Memory is unknown unless this gives it, or it is constant in the file. */
    bool (*read)(uint64_t address, void *bytes, size_t size, void *context);

    /* A jump to an unknown place counts as a call too. */
    enum call_choice (*at_call)(struct path *path, struct path_call *call, void *context);

    /* Optional: the function that held `start` returns. True ends all paths. */
    bool (*at_return)(struct path *path, struct path_value result, void *context);
    void *context;
};

/* Gives up after some thousands of instructions. */
void explore(struct evaluator *evaluator, const struct exploration *exploration);

/* An integer or pointer argument of the call in hand, counting from 0. */
struct path_value path_argument(struct path *path, unsigned index);

/* `size` is at most 8. */
struct path_value path_load(struct path *path, uint64_t address, size_t size);

/* An array of struct path_store, oldest first. */
const GArray *path_stores(const struct path *path);
