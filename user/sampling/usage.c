#include "sampling/usage.h"

#include "base/clock.h"
#include "target/cgroup.h"
#include "target/process.h"

#include <sched.h>
#include <unistd.h>

#define LIMITS_KEPT_NS (10 * NS_PER_SECOND)
#define MAX_CORES 8192

static int64_t allowed_cores(pid_t pid)
{
    cpu_set_t cores[MAX_CORES / CPU_SETSIZE];

    return sched_getaffinity(pid, sizeof cores, cores) ? 0 : CPU_COUNT_S(sizeof cores, cores);
}

/* Mapped files are left out: weights and libraries come and go with the page cache. */
static int64_t own_resident_bytes(pid_t pid)
{
    g_autofree char *pages = process_read_file(pid, "statm");
    char *next = pages ? strchr(pages, ' ') : NULL;

    if (!next)
        return 0;
    const int64_t resident = strtoll(next, &next, 10);
    return (resident - strtoll(next, NULL, 10)) * getpagesize();
}

bool usage_describe(struct event *event, struct usage_limits *limits)
{
    const pid_t pid = (pid_t)event->pid;
    const int64_t resident = own_resident_bytes(pid);

    if (!limits->read_ns || event->time_ns > limits->read_ns + LIMITS_KEPT_NS)
        *limits = (struct usage_limits){event->time_ns, allowed_cores(pid),
                                        (int64_t)(1000 * cgroup_cpu_quota(pid))};
    event->kind = KIND_USAGE;
    event->name = "usage";
    event->components = TT_OTHER;
    event_add_int(event, RESIDENT_KEY, resident);
    event_add_int(event, CORES_KEY, limits->cores);
    if (limits->quota_millicores)
        event_add_int(event, QUOTA_KEY, limits->quota_millicores);
    return resident > 0;
}
