/* The limit on open files. */
#pragma once

#include <sys/resource.h>

/* From the usual 1,024 to as many as this process may have. */
static inline void raise_descriptor_limit(void)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}
