/* Works out what a library's small functions would return, without running them: it interprets
 * their machine code over the file and over memory that the caller supplies. That yields the
 * offsets behind accessors and the text behind enum-to-string functions, whatever the version or
 * compiler.
 *
 * Only integer code and plain SSE moves are known. Anything else, a call into another library, a
 * write outside the scratch memory, or too long a run makes the evaluation fail. */
#pragma once

#include "arch/pointers.h"

#define EVALUATOR_ARGUMENTS 6

/* Zeroed memory for a function's outputs: pass SCRATCH(n) as a pointer, then read scratch[n]. */
#define SCRATCH_WORDS 16
#define SCRATCH(word) (UINT64_C(0x7fff5c0000000000) + 8 * (word))

struct evaluation {
    uint64_t arguments[EVALUATOR_ARGUMENTS];

    /* Optional: is asked first for every read outside the stack. False leaves it to the file. */
    bool (*read)(uint64_t address, void *bytes, size_t size, void *context);

    /* Optional: takes every write outside the stack. False fails the evaluation. */
    bool (*write)(uint64_t address, const void *bytes, size_t size, void *context);
    void *context;

    /* Optional: where the file is loaded, if that memory holds pointers into it. */
    uint64_t load_address;

    /* Optional: every call gives 0 and does nothing, so only the function's own code runs. */
    bool skips_calls;

    uint64_t result;
    uint64_t scratch[SCRATCH_WORDS];
};

struct evaluator *evaluator_new(const struct elf_file *file);
void evaluator_free(struct evaluator *evaluator);
typedef struct evaluator Evaluator;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Evaluator, evaluator_free)

struct pointers *evaluator_pointers(const struct evaluator *evaluator);

/* Pointers into the file are returned as addresses in the file. A `function` of 0 fails. */
bool evaluate(struct evaluator *evaluator, uint64_t function, struct evaluation *evaluation);

/* For `const char *function(int)`. NULL on failure. */
char *evaluate_name(struct evaluator *evaluator, uint64_t function, uint64_t value);
