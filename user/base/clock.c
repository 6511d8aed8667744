#include "base/clock.h"

#include <glib.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t namespace_offset_ns; /* modulo 2^64 */

/* timens_offsets describes the time namespace of a process's children. That is not its own after
 * unshare(), which on older kernels lasts across an exec. Its own offsets are then its parent's. */
static void read_namespace_offset(void)
{
    g_autofree char *own = g_file_read_link("/proc/self/ns/time", NULL);
    g_autofree char *for_children = g_file_read_link("/proc/self/ns/time_for_children", NULL);
    g_autofree char *path = g_strcmp0(own, for_children) == 0
                                ? g_strdup("/proc/self/timens_offsets")
                                : g_strdup_printf("/proc/%d/timens_offsets", getppid());
    g_autofree char *offsets = NULL;
    char *nanoseconds;

    if (!g_file_get_contents(path, &offsets, NULL, NULL) || !g_str_has_prefix(offsets, "monotonic"))
        return;
    const uint64_t seconds = strtoll(offsets + strlen("monotonic"), &nanoseconds, 10);
    namespace_offset_ns = seconds * NS_PER_SECOND + strtoull(nanoseconds, NULL, 10);
}

uint64_t monotonic_ns(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_namespace_offset);
    return clock_ns(CLOCK_MONOTONIC) - namespace_offset_ns;
}
