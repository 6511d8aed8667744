/* What /proc says about a process. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* A file with code in it. */
struct mapping {
    char *path; /* in the target's mount namespace; the file may since have been deleted */
    dev_t device;
    ino_t inode;
    uint64_t start, end;
};

/* A pidfd. The error tells a thread id or the tracer's own from no process at all. */
int process_open(pid_t pid, GError **error);

/* An array of struct mapping, with each file once. */
GArray *process_mappings(pid_t pid, GError **error);

/* Opens the very file that is mapped, whatever now has its name. Sets errno to EACCES if that
 * needs more rights. */
int process_open_mapping(pid_t pid, const struct mapping *mapping);

/* The process that a thread belongs to; 0 if it is gone. */
pid_t process_of_thread(pid_t tid);

struct lineage {
    pid_t parent;
    uint64_t image; /* kept by fork and changed by exec; 0 until an exec is complete */
};

/* Zeros if it is gone. */
struct lineage process_lineage(pid_t pid);

/* The inode of the tracer's pid namespace; 0 for the initial one. */
uint32_t own_pid_namespace(void);
