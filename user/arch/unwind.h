/* Finds the calls on a copy of a thread's stack.
 *
 * Hand-written and generated kernels have no unwind rules, and hold most samples. Past such code,
 * unwinding resumes at the lowest word that is the return address of a call that can lead there,
 * and from which it reaches the end of the copy. A stale address, left by an earlier call, seldom
 * is. */
#pragma once

#include "arch/frame_rules.h"

#define MAX_NATIVE_FRAMES 128

struct stack_copy {
    uint64_t ip, sp, bp;
    uint64_t address; /* of the first byte, which may be above `sp` */
    const uint8_t *bytes;
    size_t size;
};

/* 0 outside the copy. */
uint64_t stack_word_at(const struct stack_copy *stack, uint64_t address);

/* An address inside a function, and its registers there. They are 0 where unknown: those in
 * `kept` are known only if a callee has saved them. */
struct native_frame {
    uint64_t address, sp, bp;
    uint64_t kept[KEPT_REGISTERS];
};

/* The rule for the code at an address, or CFA_UNKNOWN. If `is_return`, the address is one past the
 * code in question, and has a rule only if it follows a call. */
typedef struct frame_rule rule_finder(void *context, uint64_t address, bool is_return);

/* Gives the frames, innermost first, with an address of 0 where some were skipped. Returns how
 * many there are. Of a deeper stack, the middle is skipped. */
unsigned unwind(const struct stack_copy *stack, rule_finder *find_rule, void *context,
                struct native_frame frames[MAX_NATIVE_FRAMES]);
