/* The header reads CLOCK_MONOTONIC, which a time namespace shifts. All other times of a trace are
 * on the kernel's own clock, that of bpf_ktime_get_ns(). */
#pragma once

#include "common/common.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct timespec64 {
    int64_t tv_sec;
    long tv_nsec;
};
struct timens_offsets {
    struct timespec64 monotonic;
};
struct time_namespace {
    struct timens_offsets offsets;
};
struct nsproxy {
    struct time_namespace *time_ns;
};
struct task_struct___in_namespaces {
    struct nsproxy *nsproxy;
};
#pragma clang attribute pop

/* How far this thread's clock is ahead of the kernel's, modulo 2^64. */
static __always_inline uint64_t clock_offset_ns(void)
{
    const struct task_struct___in_namespaces *task = (const void *)bpf_get_current_task_btf();

    if (!bpf_core_type_exists(struct time_namespace))
        return 0;
    const struct timespec64 *offset = &task->nsproxy->time_ns->offsets.monotonic;
    return (uint64_t)offset->tv_sec * 1000000000 + offset->tv_nsec;
}
