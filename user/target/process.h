/* What /proc says about a process. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/* A file with code in it. */
struct mapping {
    char *path; /* in the target's mount namespace; the file may since have been deleted */
    dev_t device;
    ino_t inode;
    uint64_t start, end; /* of its first executable range */
    uint64_t offset;     /* of that range, in the file */
    uint64_t code_bytes; /* in all of its executable ranges */
};

/* Fails unless the pid is another process's. The error says if it is a thread's id, or the tracer's
 * own. */
bool process_check(pid_t pid, GError **error);

/* True once all of its threads have ended. */
bool process_has_ended(pid_t pid);

/* An array of pid_t: every process in /proc. */
GArray *process_list(void);

/* An array of pid_t: its threads. */
GArray *process_threads(pid_t pid);

/* Arrays of struct mapping: with each executable range by address, and with each file once. */
GArray *process_code_ranges(pid_t pid, GError **error);
GArray *process_mappings(pid_t pid, GError **error);

/* An O_PATH descriptor of the very file that is mapped, whatever now has its name. Otherwise errno
 * is EACCES if that needs more rights, and ENOENT if no regular file is mapped there. */
int process_locate_mapping(pid_t pid, const struct mapping *mapping, struct stat *status);

/* O_PATH descriptors, or -1, of a path inside a folder, and of one as a process sees it; pid 0 is
 * the tracer. No link or `..` leads out of the folder, or out of the process's root. */
int locate_inside(int folder, const char *path);
int process_locate_path(pid_t pid, const char *path);

/* Opens such a file for reading; -1 on failure. */
int process_open_located(int place);

/* The contents of a file in /proc/PID; NULL if it cannot be read. */
char *process_read_file(pid_t pid, const char *name);

struct process_status {
    pid_t parent;    /* 0 if it is gone */
    bool is_exiting; /* its first thread is exiting, or has gone */
};

struct process_status process_status(pid_t pid);

/* The inode of the tracer's pid namespace; 0 for the initial one. */
uint32_t own_pid_namespace(void);
