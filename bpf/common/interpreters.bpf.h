/* The processes that run Python, and what has been sent of them. */
#pragma once

#include "common/common.bpf.h"
#include "common/python.h"

/* The loader adds a process. Its entry is deleted when it calls exec or exits. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 16384);
    __type(key, uint32_t);
    __type(value, struct tt_interpreter);
} tt_interpreters SEC(".maps");

/* The ids of the stacks and code objects that the reader has. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, PYTHON_KNOWN_STACKS);
    __type(key, uint64_t);
    __type(value, bool);
} tt_python_sent SEC(".maps");

static __always_inline uint64_t code_id(const struct tt_interpreter *python, uint64_t code)
{
    return python_mix(python->epoch, code);
}

static __always_inline bool *code_seen(struct tt_interpreter *python, uint64_t id)
{
    return &python->seen_codes[AT_MOST(id % PYTHON_SEEN_SLOTS, PYTHON_SEEN_SLOTS - 1)];
}
