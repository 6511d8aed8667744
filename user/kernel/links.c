#include "kernel/links.h"

#include "kernel/features.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REMOVER_THREADS 32
#define MAX_BACKLOG 256    /* of links that wait to be removed, each with its descriptor */
#define SEMAPHORE_SHIFT 32 /* ref_ctr_offset in the format of the uprobe PMU */

int link_create_multi(int program, const struct multi_link *link)
{
    /* The link_create.uprobe_multi member of union bpf_attr, which libbpf wraps only from 1.3. */
    const struct {
        uint32_t program, target, attach_type, link_flags;
        const void *path, *offsets, *semaphores, *cookies;
        uint32_t count, flags, pid, padding;
    } attr = {.program = program,
              .attach_type = ATTACH_UPROBE_MULTI,
              .path = link->path,
              .offsets = link->offsets,
              .semaphores = link->semaphores,
              .cookies = link->cookies,
              .count = link->count,
              .pid = link->pid};
    const int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof attr);

    return fd < 0 ? -errno : fd;
}

/* When the tracer is killed, the kernel releases its descriptors from the highest down. A link must
 * go before the lease on its file does. */
static int keep_link(struct link_set *links, int fd, int file)
{
    if (fd >= 0 && fd < file) {
        const int low = fd, high = fcntl(low, F_DUPFD_CLOEXEC, file);
        fd = high < 0 ? -errno : high;
        close(low);
    }
    if (fd >= 0)
        links->open = g_slist_prepend(links->open, GINT_TO_POINTER(fd));
    return MIN(fd, 0);
}

static int open_uprobe_event(const struct multi_link *sites, uint32_t index)
{
    g_autofree char *type = NULL;

    if (!g_file_get_contents(UPROBE_PMU_TYPE, &type, NULL, NULL))
        return -EOPNOTSUPP;
    const struct perf_event_attr attr = {.type = strtoul(type, NULL, 10),
                                         .size = sizeof attr,
                                         .config = sites->semaphores[index] << SEMAPHORE_SHIFT,
                                         .uprobe_path = (uintptr_t)sites->path,
                                         .probe_offset = sites->offsets[index]};
    const int fd =
        (int)syscall(SYS_perf_event_open, &attr, sites->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

/* The kernel checks the rights before it refuses the directory, so the errno tells which failed. */
bool links_may_attach_singly(void)
{
    const uint64_t zero = 0;
    const int status = open_uprobe_event(
        &(struct multi_link){.path = "/", .offsets = &zero, .semaphores = &zero}, 0);

    return status != -EACCES && status != -EPERM;
}

/* Does not use libbpf's links, which cannot be held as a bare descriptor. The kernel's link keeps
 * its perf event open. */
static int attach_singly(struct link_set *links, int program, int file,
                         const struct multi_link *sites)
{
    int status = sites->count > MAX_SINGLE_LINKS ? -E2BIG : 0;

    for (uint32_t i = 0; i < sites->count && !status; i++) {
        LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = sites->cookies[i]);
        const int event = open_uprobe_event(sites, i);
        if (event < 0)
            return event;
        status = keep_link(links, bpf_link_create(program, event, BPF_PERF_EVENT, &options), file);
        close(event);
    }
    return status;
}

int links_attach(struct link_set *links, int program, const struct elf_file *file,
                 const GArray *sites, uint16_t source, pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file->fd);
    g_autofree uint64_t *offsets = g_new(uint64_t, 3 * (size_t)sites->len);
    uint64_t *semaphores = offsets + sites->len, *cookies = semaphores + sites->len;
    struct multi_link link = {path, offsets, semaphores, cookies, 0, pid};

    g_assert(pid > 0);
    /* Exits first: a call that was seen to begin must be seen to end. */
    for (int exits = 1; exits >= 0; exits--) {
        for (unsigned i = 0; i < sites->len; i++) {
            struct site site = g_array_index(sites, struct site, i);
            if ((site.cookie.role == SITE_EXIT) != exits)
                continue;
            site.cookie.source = source;
            offsets[link.count] = site.offset;
            semaphores[link.count] = site.semaphore;
            cookies[link.count++] = site.cookie.bits;
        }
    }
    if (!feature_uprobe_multi())
        return attach_singly(links, program, file->fd, &link);
    return keep_link(links, link_create_multi(program, &link), file->fd);
}

struct link_remover {
    GThreadPool *threads;
    GMutex lock;
    GCond removed;
    _Atomic unsigned remaining;
};

struct removal {
    int fd;
    struct link_set *links;
};

static void remove_link(void *pointer, void *context)
{
    g_autofree struct removal *removal = pointer;
    struct link_remover *remover = context;

    close(removal->fd);
    g_mutex_lock(&remover->lock);
    remover->remaining--;
    removal->links->closing--;
    g_cond_signal(&remover->removed);
    g_mutex_unlock(&remover->lock);
}

static void wait_until_at_most(struct link_remover *remover, const _Atomic unsigned *count,
                               unsigned most)
{
    g_mutex_lock(&remover->lock);
    while (*count > most)
        g_cond_wait(&remover->removed, &remover->lock);
    g_mutex_unlock(&remover->lock);
}

struct link_remover *link_remover_new(void)
{
    struct link_remover *remover = g_new0(struct link_remover, 1);

    remover->threads = g_thread_pool_new(remove_link, remover, REMOVER_THREADS, false, NULL);
    return remover;
}

void links_remove(struct link_remover *remover, struct link_set *links)
{
    g_autoptr(GSList) oldest_first = g_slist_reverse(g_steal_pointer(&links->open));

    for (const GSList *each = oldest_first; each; each = each->next) {
        const struct removal removal = {GPOINTER_TO_INT(each->data), links};
        remover->remaining++;
        links->closing++;
        g_thread_pool_push(remover->threads, g_memdup2(&removal, sizeof removal), NULL);
    }
}

void links_await_removal(struct link_remover *remover, const struct link_set *links)
{
    wait_until_at_most(remover, &links->closing, 0);
}

void link_remover_catch_up(struct link_remover *remover)
{
    wait_until_at_most(remover, &remover->remaining, MAX_BACKLOG);
}

bool link_remover_is_idle(const struct link_remover *remover)
{
    return !remover->remaining;
}

void link_remover_free(struct link_remover *remover)
{
    if (g_thread_pool_unprocessed(remover->threads) >= REMOVER_THREADS && !feature_uprobe_multi())
        notice("removing the probes, which this kernel does one at a time");
    g_thread_pool_free(remover->threads, false, true);
    g_free(remover);
}
