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

/* Opens the very file that is mapped, whatever now has its name. */
int process_open_mapping(pid_t pid, const struct mapping *mapping, GError **error);

/* The process that a thread belongs to; 0 if it is gone. */
pid_t process_of_thread(pid_t tid);

/* The inode of the program that it runs; 0 if it is gone. */
ino_t process_executable(pid_t pid);

/* Appends the pids of the process's children. */
void process_children(pid_t pid, GArray *pids);

/* The inode of the tracer's pid namespace; 0 for the initial one. */
uint32_t own_pid_namespace(void);
