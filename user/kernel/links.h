/* Attaching a program to sites of a file, for one process. A link is a file descriptor: however the
 * tracer ends, the kernel removes the breakpoints and lowers the semaphores. */
#pragma once

#include "common/shared.h"
#include "target/elf_file.h"

#include <sys/types.h>

#define ATTACH_UPROBE_MULTI 48 /* BPF_TRACE_UPROBE_MULTI, which Debian 12's headers lack */
#define UPROBE_PMU_TYPE "/sys/bus/event_source/devices/uprobe/type"

/* Without uprobe_multi each site is a link, and each link takes about 100 ms to remove. */
#define MAX_SINGLE_LINKS 256

struct site {
    uint64_t offset, semaphore; /* in the file; the semaphore may be 0 */
    union cookie cookie;        /* the source is filled in later */
};

struct multi_link {
    const char *path;
    const uint64_t *offsets, *semaphores, *cookies;
    uint32_t count;
    pid_t pid;
};

/* The descriptor, or a negative errno. */
int link_create_multi(int program, const struct multi_link *link);

/* Whether these rights let a site be attached as a perf event, which some kernels keep for
 * CAP_SYS_ADMIN. */
bool links_may_attach_singly(void);

/* Initialise it with zeros. It must not move or be freed while any of its links is closing. */
struct link_set {
    GSList *open; /* descriptors */
    _Atomic unsigned closing;
};

/* Returns 0 or a negative errno. */
int links_attach(struct link_set *links, int program, const struct elf_file *file,
                 const GArray *sites, uint16_t source, pid_t pid);

/* Removing a link waits for a grace period, so many are removed at once, in the background. */
struct link_remover *link_remover_new(void);
void links_remove(struct link_remover *remover, struct link_set *links);
void links_await_removal(struct link_remover *remover, const struct link_set *links);
bool link_remover_is_idle(const struct link_remover *remover);

/* Waits while so many are closing that the tracer could run out of descriptors. */
void link_remover_catch_up(struct link_remover *remover);

/* Returns when all are gone. */
void link_remover_free(struct link_remover *remover);
