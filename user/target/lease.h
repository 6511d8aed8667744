/* Read leases. The kernel ties a probe to an inode and an offset, so after the file is overwritten
 * it would put breakpoints and raise semaphores in the new contents. While a lease is held, whoever
 * opens the file for writing waits, and the probes can be removed first.
 *
 * The kernel announces such a writer with LEASE_SIGNAL. That also continues a stopped tracer, which
 * would otherwise keep the writer waiting until the kernel takes the lease away. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#define LEASE_SIGNAL SIGCONT

/* False if the file is open for writing, or on a file system without leases, or another user's
 * while the tracer lacks CAP_LEASE. */
bool lease_take(int fd);

/* Whether a writer waits, or has been let in. */
bool lease_is_broken(int fd);

void lease_release(int fd);
