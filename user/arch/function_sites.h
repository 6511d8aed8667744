/* Where to probe a function's entry and exits.
 *
 * The kernel emulates push, jmp, jcc and call, but single-steps all else at five times the cost. A
 * return probe is cheap too, but aborts a C++ program that throws. So an exit is probed on the last
 * jumps before a `ret` wherever every path to it has one, and on the `ret` itself otherwise. */
#pragma once

#include "target/elf_file.h"

struct exit_site {
    uint64_t address;
    uint8_t condition; /* as in a cookie */
    uint8_t result;    /* likewise */
    uint64_t callee;   /* of a tail call; 0 if it is indirect */
};

struct function_sites {
    uint64_t entry;     /* the arguments and the stack pointer are still as at the call */
    GArray *exits;      /* of struct exit_site */
    bool tail_calls;    /* it also leaves by jumping to other functions, which `exits` omits */
    GArray *tail_exits; /* those jumps, as sites that have no result */
};

/* With STACK_POINTER_NEEDED each `ret` is probed itself, where the stack is as at the entry. */
enum result_need { RESULT_UNUSED, RESULT_NEEDED, STACK_POINTER_NEEDED };

/* `size` may be 0 for unknown. False if the code cannot be decoded. */
bool function_sites_find(const struct elf_file *file, uint64_t start, uint64_t size,
                         enum result_need need, struct function_sites *sites);
void function_sites_clear(struct function_sites *sites);
typedef struct function_sites FunctionSites;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FunctionSites, function_sites_clear)

/* Adds to `exits` the sites that stand for one instruction, as they do for a `ret`. */
struct function_code;
struct instruction_flow;
void function_sites_add_before(const struct function_code *code, const struct instruction_flow *ret,
                               enum result_need need, struct function_sites *sites);

/* The name of the function that a stub of the PLT jumps to; NULL if no stub is at the address. */
char *plt_stub_name(const struct elf_file *file, uint64_t address);
