/* --max-overhead: measures what tracing costs, and takes the probes out and puts them back as the
 * budget says. It runs on the watcher's thread. */
#pragma once

#include "session/budget.h"
#include "session/focus.h"
#include "session/watcher.h"

struct windows {
    double share;
    volatile struct tt_control *control;
    struct watcher *watcher;
    struct attacher *attacher;
    struct reader *reader;
    struct focus *focus; /* NULL unless the probes are beside samples */

    /* The rest starts as zeros. */
    struct budget budget;
    bool is_unfocused; /* the heavy operations have changed since they were planned */
    uint64_t began_ns;
    uint64_t ticked_ns, cost_ns, delay_ns, work_ns; /* the counters, as last read */
    GHashTable *cpu_times;                          /* likewise, by pid */
};

/* In place of watcher_run(). */
bool windows_run(struct windows *windows, int stop_fd, GError **error);

/* One line: how much was traced, and at what cost. */
void windows_print_totals(const struct windows *windows);
