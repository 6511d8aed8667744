/* How to get from a stack frame to its caller's. libdw reads the file's .eh_frame, and its answer
 * is cut down to the few forms that compilers use, so that it can be kept and applied quickly. */
#pragma once

#include "target/elf_file.h"

/* The canonical frame address (CFA) is the stack pointer as it was before the call. */
enum cfa_rule {
    CFA_UNKNOWN,
    CFA_FROM_SP,
    CFA_FROM_BP,
    CFA_SAVED_FROM_BP, /* in a function that aligns its stack */
    CFA_NONE,          /* the thread's outermost frame */
};

/* Where the caller's frame pointer is. */
enum bp_rule { BP_UNKNOWN, BP_UNCHANGED, BP_SAVED_FROM_CFA, BP_SAVED_FROM_BP };

/* Those that a call preserves, beside the frame pointer: rbx, and r12 to r15. */
#define KEPT_REGISTERS 5
#define KEPT_UNCHANGED 0
#define KEPT_UNKNOWN UINT8_MAX

struct frame_rule {
    uint8_t cfa, bp;
    bool calls_known_code; /* at a return address: its call is direct, to code that has rules */
    uint8_t
        kept[KEPT_REGISTERS]; /* one of the above, or how many words below the CFA it is saved */
    int32_t cfa_offset, bp_offset;
};

/* The file must outlast the result. */
struct frame_rules *frame_rules_read(const struct elf_file *file);
void frame_rules_free(struct frame_rules *rules);

struct frame_rule frame_rule_at(const struct frame_rules *rules, uint64_t address);

/* For a return address: the rule of the call before it, which may be its function's last
 * instruction. CFA_UNKNOWN if there is no call. */
struct frame_rule frame_rule_before(const struct frame_rules *rules, uint64_t address);
