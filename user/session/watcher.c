#include "session/watcher.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "session/discovery.h"
#include "session/holder.h"
#include "target/lease.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* How often to look for forks that are not followed. Clearing their probes costs as much as
 * attaching, so a burst of forks should share one sweep. */
#define SWEEP_NS (500 * NS_PER_MS)

/* A command's children usually end with it, so wait this long before saying that some have outlived
 * it. */
#define ORPHAN_NOTICE_NS (1500 * NS_PER_MS)
#define NEXT_WORKER_NS (500 * NS_PER_MS)

struct watcher {
    struct programs *programs;
    struct process_table *table;
    struct attacher *attacher;
    const struct targets *targets;
    struct follower *follower;
    struct discovery discovery;
    struct holder *holder;
    struct child child;
    _Atomic bool has_child;
    int lease_signals;
    uint64_t swept_ns;
    uint64_t orphan_notice_ns; /* when to say that the command has ended; 0 while it runs */
    uint64_t idle_ns;          /* when its last descendant with a runtime ended, or 0 */
};

struct watcher *watcher_new(struct programs *programs, struct process_table *table,
                            struct attacher *attacher, struct reader *reader,
                            const struct targets *targets)
{
    struct watcher *watcher = g_new(struct watcher, 1);
    struct follower *follower = follower_new(table, attacher, reader);
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, LEASE_SIGNAL);
    *watcher =
        (struct watcher){.programs = programs,
                         .table = table,
                         .attacher = attacher,
                         .targets = targets,
                         .follower = follower,
                         .discovery = {targets, table, .follower = follower},
                         .lease_signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC)};
    return watcher;
}

void watcher_free(struct watcher *watcher)
{
    close(watcher->lease_signals);
    follower_free(watcher->follower);
    g_free(watcher);
}

/* Each traced process takes a few descriptors. The command is forked first, and keeps its own
 * limit on them. */
static bool start_command(struct watcher *watcher, GError **error)
{
    struct child *child = &watcher->child;

    if (!child_fork(child, watcher->targets->command, error))
        return false;
    raise_descriptor_limit();
    if (!(watcher->holder = holder_new(watcher->programs, watcher->table, child, error))) {
        child_cancel(child);
        return false;
    }
    follower_add_command(watcher->follower, child->pid);
    watcher->has_child = child_run(child, error);
    return watcher->has_child;
}

static bool find_targets(struct watcher *watcher, GError **error)
{
    raise_descriptor_limit();
    return (watcher->holder = holder_new(watcher->programs, watcher->table, NULL, error)) &&
           discovery_start(&watcher->discovery, error) && follower_update(watcher->follower, error);
}

bool watcher_start(struct watcher *watcher, GError **error)
{
    struct tt_control *control = programs_control(watcher->programs);

    if (!(watcher->targets->command ? start_command : find_targets)(watcher, error))
        return false;
    /* Breakpoints go in one by one, so events count only from here. */
    control->since_ns = watcher->swept_ns = monotonic_ns();
    control->enabled = true;
    follower_begin(watcher->follower, control->since_ns);
    return watcher->has_child || follower_update(watcher->follower, error);
}

void watcher_hint_at_children(const struct watcher *watcher)
{
    discovery_hint_at_children(&watcher->discovery);
}

static bool handle_wakeup(struct watcher *watcher, GError **error)
{
    g_autoptr(GArray) held = holder_take_held(watcher->holder);
    struct signalfd_siginfo signal;

    while (read(watcher->lease_signals, &signal, sizeof signal) > 0)
        continue;
    discovery_poll(&watcher->discovery);
    const bool ok = follower_update(watcher->follower, error);
    holder_release(watcher->holder, held);
    if (monotonic_ns() > watcher->swept_ns + SWEEP_NS) {
        watcher->swept_ns = monotonic_ns();
        if (process_table_clear_strays(watcher->table))
            attacher_sweep(watcher->attacher);
    }
    return ok;
}

/* A launcher may end before its workers. A daemon that has no runtime gets only a moment, in case
 * it is a shell that is about to start the next worker. */
static bool command_remains(struct watcher *watcher)
{
    if (!watcher->child.ended || follower_find(watcher->follower, watcher->child.pid))
        return true;
    if (!watcher->orphan_notice_ns)
        watcher->orphan_notice_ns = monotonic_ns() + ORPHAN_NOTICE_NS;
    if (!follower_expects_events(watcher->follower)) {
        watcher->idle_ns = watcher->idle_ns ? watcher->idle_ns : monotonic_ns();
        return follower_count(watcher->follower) &&
               monotonic_ns() < watcher->idle_ns + NEXT_WORKER_NS;
    }
    watcher->idle_ns = 0;
    if (monotonic_ns() > watcher->orphan_notice_ns) {
        notice("%s has ended; tracing the processes that it started, until they end or Ctrl-C",
               watcher->child.program);
        watcher->orphan_notice_ns = UINT64_MAX;
    }
    return true;
}

static bool targets_remain(struct watcher *watcher)
{
    return watcher->has_child ? command_remains(watcher)
                              : watcher->discovery.has_cgroup || follower_count(watcher->follower);
}

bool watcher_run(struct watcher *watcher, int stop_fd, GError **error)
{
    struct pollfd sources[] = {{stop_fd, POLLIN, 0},
                               {process_table_notice_fd(watcher->table), POLLIN, 0},
                               {holder_fd(watcher->holder), POLLIN, 0},
                               {watcher->lease_signals, POLLIN, 0}};
    bool ok = true;

    while (!sources[0].revents && ok && targets_remain(watcher)) {
        poll(sources, G_N_ELEMENTS(sources), attacher_tidy(watcher->attacher));
        ok = handle_wakeup(watcher, error);
    }
    attacher_await_bridges(watcher->attacher);
    return ok;
}

void watcher_finish(struct watcher *watcher)
{
    follower_finish(watcher->follower, watcher->has_child && !command_remains(watcher));
    programs_control(watcher->programs)->enabled = false;
    g_clear_pointer(&watcher->holder, holder_free);
}

struct child *watcher_child(struct watcher *watcher)
{
    return watcher->has_child ? &watcher->child : NULL;
}
