/* What each native function means for a sample, by the patterns of all runtimes. */
#pragma once

#include "decode/frames.h"

/* Whose code a function is. */
enum code_owner {
    OWNER_OTHER,
    OWNER_SYSTEM, /* the C library's, which works for its caller */
    OWNER_PYTHON, /* the interpreter's, or a built-in module's */
    OWNER_OPENMP,
};

struct meaning {
    char *name;
    enum code_owner owner;
    bool is_interpreter_loop;
    char *texts[FRAME_ROLES]; /* NULL for a role that it does not have */
    const char *runtime;      /* of an operation, a graph or a node, */
    uint64_t components;      /* and its components */
    bool is_node;             /* the operation is one node of a graph, */
    char *node;               /* which may have this name */
};

struct frame_matcher *frame_matcher_new(void);
void frame_matcher_free(struct frame_matcher *matcher);

/* For one file, which may be NULL. */
struct meanings *meanings_new(const struct frame_matcher *matcher, const char *path,
                              const struct elf_file *file);
void meanings_free(struct meanings *meanings);

/* `symbol` is a mangled name, or NULL. The result lasts as long as `meanings`. */
const struct meaning *meanings_find(struct meanings *meanings, const char *symbol);

/* A name for code that has no symbol, if a runtime knows one; or NULL. */
const char *meanings_name_code(struct meanings *meanings, uint64_t address);

/* For a call that means a FRAME_NODE: the meaning of that very node, as an operation, or NULL. */
struct meaning *meanings_read_node(struct meanings *meanings, const struct meaning *function,
                                   const struct sampled_call *call);
void meaning_free(void *meaning);
