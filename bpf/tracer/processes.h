/* What the BPF programs tell user space about the processes that it follows. Pids are as the
 * tracer's namespace sees them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_PROCESSES 32768

/* The one value of the map tt_following, which the loader maps into its memory. */
struct tt_following {
    uint64_t holder_task; /* the kernel's address of the thread that answers hold requests */
    uint64_t dropped;     /* notices and processes for which there was no room */
    uint32_t tracer_pid;
    bool follows_forks;
    bool has_cgroup;     /* tt_cgroup is set, and its members are followed */
    bool has_strays;     /* a stray was added since the loader last cleared this */
    bool holds_always;   /* the tracer started the command, so hold at every probe */
    bool holder_overdue; /* a wait timed out; no thread waits until this is cleared */
};

/* A value of the map tt_processes, by pid. The kernel deletes it before the pid can be reused. */
struct tt_process {
    uint64_t added_ns;   /* tells it from a later process with the same pid */
    uint64_t code_pages; /* when the dynamic linker was last seen; fewer mean an unload */
    bool is_stray;       /* not followed, but it inherited breakpoints through fork */
    bool holds_at_unload;
};

enum notice_type {
    NOTICE_FORKED,
    NOTICE_JOINED, /* a member of the cgroup that was not yet followed */
    NOTICE_EXECED,
    NOTICE_LINKING, /* the dynamic linker is at work, and has unmapped nothing since it last was */
    NOTICE_UNLOADED,
    NOTICE_REMAPPING,     /* memory is about to be moved over the range, which may be code */
    NOTICE_LEADER_EXITED, /* its first thread has gone, and others run on */
    NOTICE_EXITED,
};

struct process_notice {
    uint64_t time_ns;
    uint64_t added_ns;
    uint64_t start, end;
    uint32_t pid;
    uint8_t type;
    bool held;            /* the thread runs no further until the loader releases it */
    bool shares_memory;   /* of a fork: the child uses its parent's, as after vfork */
    bool by_other_thread; /* of an exec: not called by the main thread */
    char program[16];
};

/* A cookie's `function`, for the probes in the dynamic linker and the C library. */
enum linker_site { LINKER_HOOK, LINKER_FORK_OR_EXEC, LINKER_MREMAP };

/* A record of tt_hold_requests. The thread waits for as long as its id is a key of tt_waiting. */
struct hold_request {
    uint32_t tid;
    uint32_t site;
};
