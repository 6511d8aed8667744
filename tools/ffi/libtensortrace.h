/* SPDX-License-Identifier: BSD-2-Clause
 * Copyright (c) 2026 The tensortrace authors
 *
 * The probes of tensortrace.h as plain functions, for languages that cannot include it.
 *
 * Kinds, components, data types and struct tt_step are that header's, and their numbers never
 * change. Texts end in NUL, and pointers need last only for the call, unless it says otherwise.
 * Every function may be called from any thread. While nobody is tracing, each returns at once,
 * except that a thread's first batch scope may allocate. */
#ifndef LIBTENSORTRACE_H
#define LIBTENSORTRACE_H

#ifdef TT_WIRE_ONLY
#include <tensortrace.h>
#else
#define TT_WIRE_ONLY
#include <tensortrace.h>
#undef TT_WIRE_ONLY
#endif

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Each names the members of an item that it uses. Zero the others. */
enum tensortrace_item_type {
    TENSORTRACE_NOTHING = 0,
    TENSORTRACE_INPUT = 1,  /* dtype, data, count (the rank), numbers (the shape); optionally
                               strides (in elements) and text (a device) */
    TENSORTRACE_OUTPUT = 2, /* likewise */
    TENSORTRACE_TEXT = 3,   /* key, text of up to TT_MAX_CONTENTS bytes */
    TENSORTRACE_INT = 4,    /* key, integer */
    TENSORTRACE_FLOAT = 5,  /* key, real */
    TENSORTRACE_INTS = 6,   /* key, count, numbers */
    TENSORTRACE_STATUS = 7, /* integer: any but 0 marks a failure */
    TENSORTRACE_CACHE = 8,  /* integer: an enum tt_cache_state */
    TENSORTRACE_AWAIT = 9   /* integer: the id of a device time that is to follow */
};

struct tensortrace_item {
    int32_t type, dtype;
    int64_t count;
    const char *key, *text;
    const void *data;
    const int64_t *numbers, *strides;
    int64_t integer;
    double real;
};

struct tensortrace_span {
    uint64_t opaque[8];
};

/* Is any tracer attached? Would such an event be traced? Would this variable's value? */
int tensortrace_listening(void);
int tensortrace_wants(int kind, uint64_t components);
int tensortrace_wants_var(int64_t var);

/* Returns whether the span is traced. End it on the same thread; the texts must last until then. */
int tensortrace_begin(struct tensortrace_span *span, const char *runtime, int kind,
                      uint64_t components, const char *name);
void tensortrace_end(struct tensortrace_span *span, const struct tensortrace_item *items,
                     int count);

/* A moment, as by TT_EVENT. The header's other macros stand for these:
 *
 *   kind     component  name             items
 *   TENSOR   TENSOR     any              tensors
 *   VAR      VM         "load", "store"  var, pc; a tensor; value, if tensortrace_wants_var()
 *   CALL     VM         the builtin's    pc, argc
 *   MEMORY   MEMORY     "alloc", "free"  engine (text), address, bytes
 */
void tensortrace_event(const char *runtime, int kind, uint64_t components, const char *name,
                       const struct tensortrace_item *items, int count);

/* The level is that of a debuginfo message, else 0. The source is "file:line", or NULL. */
void tensortrace_message(const char *runtime, int kind, int level, uint64_t components,
                         const char *text, const char *source);

void tensortrace_step(const char *runtime, const char *name, const struct tt_step *step);
void tensortrace_device_time(int64_t id, uint64_t start_ns, uint64_t duration_ns);

void tensortrace_batch_begin(void);
void tensortrace_batch_end(void);
void tensortrace_flush(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
