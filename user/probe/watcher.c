#include "probe/watcher.h"

#include "base/clock.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Well below what tt_notices holds. After more at once, some may have been dropped. */
#define MANY_NOTICES 1024

struct watcher {
    struct attacher *attacher;
    struct reader *reader;
    const struct targets *targets;
    struct tt_control *control;
    struct ring_buffer *notices;
    GHashTable *loading;   /* pids with libraries that are not yet attached */
    GHashTable *signalled; /* tids with a SIGURG of ours on its way */
    int child_signals;
    struct child child;
    bool has_child;
    struct scout *scout;  /* NULL for a command */
    uint64_t attended_ns; /* when the notices were last read */
    GError *failure;
};

static int take_notice(void *context, void *bytes, G_GNUC_UNUSED size_t size)
{
    struct watcher *watcher = context;
    const struct loader_notice *notice = bytes;

    g_hash_table_add(watcher->loading, GUINT_TO_POINTER(notice->pid));
    if (watcher->has_child)
        g_hash_table_add(watcher->signalled, GUINT_TO_POINTER(notice->tid));
    return 0;
}

struct watcher *watcher_new(struct programs *programs, struct attacher *attacher,
                            struct reader *reader, const struct targets *targets, GError **error)
{
    struct watcher *watcher = g_new(struct watcher, 1);
    sigset_t child_signal;

    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    *watcher =
        (struct watcher){.attacher = attacher,
                         .reader = reader,
                         .targets = targets,
                         .control = programs_control(programs),
                         .loading = g_hash_table_new(NULL, NULL),
                         .signalled = g_hash_table_new(NULL, NULL),
                         .scout = targets->command ? NULL : scout_new(attacher, reader, targets),
                         .child_signals = signalfd(-1, &child_signal, SFD_NONBLOCK | SFD_CLOEXEC),
                         .notices = ring_buffer__new(programs_map_fd(programs, "tt_notices"),
                                                     take_notice, watcher, NULL)};
    watcher->control->hold_loader = targets->command != NULL;
    if (watcher->notices && watcher->child_signals >= 0)
        return watcher;
    error_set(error, "cannot watch for libraries: %s", g_strerror(errno));
    watcher_free(watcher);
    return NULL;
}

void watcher_free(struct watcher *watcher)
{
    ring_buffer__free(watcher->notices);
    close(watcher->child_signals);
    g_hash_table_unref(watcher->loading);
    g_hash_table_unref(watcher->signalled);
    g_clear_pointer(&watcher->scout, scout_free);
    g_clear_error(&watcher->failure);
    g_free(watcher);
}

/* Unless it is a command, the process has been running its new code since `since_ns`. */
static void scan(struct watcher *watcher, pid_t pid, uint64_t since_ns)
{
    if (watcher->failure)
        return;
    if (watcher->scout)
        scout_scan(watcher->scout, pid, since_ns, &watcher->failure);
    else
        attacher_scan(watcher->attacher, pid, 0, &watcher->failure);
}

static void scan_all(struct watcher *watcher, uint64_t since_ns)
{
    g_autoptr(GArray) pids = attacher_pids(watcher->attacher);

    for (unsigned i = 0; i < pids->len; i++)
        scan(watcher, g_array_index(pids, pid_t, i), since_ns);
}

static void attend_loaders(struct watcher *watcher)
{
    const uint64_t since_ns = watcher->attended_ns;
    GHashTableIter pids;
    void *pid;

    watcher->attended_ns = monotonic_ns();
    if (ring_buffer__consume(watcher->notices) > MANY_NOTICES)
        scan_all(watcher, since_ns);
    g_hash_table_iter_init(&pids, watcher->loading);
    while (g_hash_table_iter_next(&pids, &pid, NULL))
        scan(watcher, GPOINTER_TO_INT(pid), since_ns);
    g_hash_table_remove_all(watcher->loading);
}

static void adopt(pid_t pid, void *context)
{
    struct watcher *watcher = context;

    if (attacher_add(watcher->attacher, pid, NULL))
        scan(watcher, pid, 0);
}

static void adopt_image(pid_t pid, bool by_other_thread, void *context)
{
    struct watcher *watcher = context;

    if (by_other_thread)
        attacher_unlink(watcher->attacher, pid);
    reader_post(watcher->reader, (struct news){NEWS_IMAGE_ENDED, .pid = pid});
    adopt(pid, watcher);
}

static bool owns_signal(pid_t tid, void *context)
{
    struct watcher *watcher = context;

    attend_loaders(watcher);
    return g_hash_table_remove(watcher->signalled, GINT_TO_POINTER(tid));
}

static void attend_child(struct watcher *watcher)
{
    const struct child_observer observer = {adopt_image, adopt, owns_signal, watcher};
    struct signalfd_siginfo signal;

    if (read(watcher->child_signals, &signal, sizeof signal) > 0 && watcher->has_child)
        child_attend(&watcher->child, &observer);
}

static bool pass_on_failure(struct watcher *watcher, GError **error)
{
    if (!watcher->failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&watcher->failure));
    return false;
}

/* Each process takes a few descriptors. The command keeps the limit that it would have had. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

bool watcher_start(struct watcher *watcher, GError **error)
{
    const struct targets *targets = watcher->targets;

    if (targets->command &&
        !(watcher->has_child = child_start(&watcher->child, targets->command, error)))
        return false;
    raise_descriptor_limit();
    if (watcher->scout && !scout_start(watcher->scout, error))
        return false;

    /* Breakpoints go in one by one, so events count only from here. The second scan finds what was
     * loaded while the linker's probe was silent. */
    watcher->control->since_ns = watcher->attended_ns = monotonic_ns();
    watcher->control->enabled = true;
    scan_all(watcher, watcher->attended_ns);
    return pass_on_failure(watcher, error);
}

static bool targets_remain(const struct watcher *watcher)
{
    return watcher->scout ? scout_has_targets(watcher->scout) : !watcher->child.ended;
}

bool watcher_run(struct watcher *watcher, int stop_fd, GError **error)
{
    struct pollfd sources[] = {{stop_fd, POLLIN, 0},
                               {ring_buffer__epoll_fd(watcher->notices), POLLIN, 0},
                               {watcher->child_signals, POLLIN, 0},
                               {attacher_exit_fd(watcher->attacher), POLLIN, 0}};

    while (!sources[0].revents && !watcher->failure && targets_remain(watcher)) {
        poll(sources, G_N_ELEMENTS(sources), watcher->scout ? scout_wait_ms(watcher->scout) : -1);
        attend_loaders(watcher);
        attend_child(watcher);
        if (watcher->scout && !watcher->failure)
            scout_poll(watcher->scout, &watcher->failure);
        attacher_drop_ended(watcher->attacher);
    }
    attacher_await_bridges(watcher->attacher);
    return pass_on_failure(watcher, error);
}

struct child *watcher_child(struct watcher *watcher)
{
    return watcher->has_child ? &watcher->child : NULL;
}
