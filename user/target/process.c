#include "target/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define INITIAL_PID_NAMESPACE 0xEFFFFFFC /* PROC_PID_INIT_INO */

static char *read_proc(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *contents;

    return g_file_get_contents(path, &contents, NULL, NULL) ? contents : NULL;
}

pid_t process_of_thread(pid_t tid)
{
    g_autofree char *status = read_proc(tid, "status");
    g_auto(GStrv) halves = g_strsplit(status ? status : "", "\nTgid:", 2);

    return halves[0] && halves[1] ? (pid_t)strtol(halves[1], NULL, 10) : 0;
}

int process_open(pid_t pid, GError **error)
{
    const int pidfd = pid == getpid() ? -1 : (int)syscall(SYS_pidfd_open, pid, 0), cause = errno;

    if (pidfd >= 0)
        return pidfd;
    const pid_t owner = process_of_thread(pid);
    if (!owner)
        error_set(error, "no process has pid %d; find the right one with ps or pgrep", pid);
    else if (owner == getpid())
        error_set(error, "pid %d is this tracer; give the pid of the job", pid);
    else if (owner != pid)
        error_set(error, "%d is a thread of process %d; use -p %d", pid, owner, owner);
    else
        error_set(error, "cannot watch pid %d: %s", pid, g_strerror(cause));
    return -1;
}

static void mapping_clear(void *mapping)
{
    g_free(((struct mapping *)mapping)->path);
}

static bool parse_mapping(const char *line, struct mapping *mapping)
{
    unsigned major, minor;
    char rights[5];
    int path_at = 0;

    /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers. */
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*x %x:%x %lu %n", &mapping->start, &mapping->end,
               rights, &major, &minor, &mapping->inode, &path_at) != 6 ||
        rights[2] != 'x' || !mapping->inode || line[path_at] != '/')
        return false;
    mapping->device = makedev(major, minor);
    mapping->path = g_strchomp(g_strdup(line + path_at));
    return true;
}

GArray *process_mappings(pid_t pid, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid), *line = NULL;
    FILE *maps = fopen(path, "re");
    struct mapping mapping;
    size_t room = 0;

    if (!maps) {
        error_set(error, "cannot read %s: %s%s", path, g_strerror(errno),
                  errno == EACCES ? "; run with sudo, or see `tensortrace doctor`" : "");
        return NULL;
    }
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GArray *mappings = g_array_new(false, false, sizeof mapping);
    g_array_set_clear_func(mappings, mapping_clear);
    while (getline(&line, &room, maps) > 0) {
        if (!parse_mapping(line, &mapping))
            continue;
        if (g_hash_table_add(seen, g_strdup_printf("%lx:%lx", mapping.device, mapping.inode)))
            g_array_append_val(mappings, mapping);
        else
            mapping_clear(&mapping);
    }
    fclose(maps);
    return mappings;
}

/* Opening a device can have effects, so look before opening. */
static int open_if_mapped(const char *path, const struct mapping *mapping)
{
    const int place = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    int fd = -1, cause = ENOENT;

    if (place < 0)
        return -1;
    if (fstat(place, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == mapping->inode) {
        g_autofree char *reopen = g_strdup_printf("/proc/self/fd/%d", place);
        fd = open(reopen, O_RDONLY | O_CLOEXEC);
        cause = errno;
    }
    close(place);
    errno = cause;
    return fd;
}

/* map_files takes CAP_CHECKPOINT_RESTORE. Without it the name serves, while it is the same file. */
int process_open_mapping(pid_t pid, const struct mapping *mapping)
{
    g_autofree char *by_range = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
                                                mapping->start, mapping->end);
    g_autofree char *by_name = g_strdup_printf("/proc/%d/root%s", pid, mapping->path);
    int fd = open_if_mapped(by_range, mapping);

    if (fd < 0 && (errno == EPERM || errno == EACCES) &&
        (fd = open_if_mapped(by_name, mapping)) < 0)
        errno = EACCES;
    return fd;
}

struct lineage process_lineage(pid_t pid)
{
    /* The numbers are those of proc(5). The first thread's file is cheaper than the process's. */
    enum { AFTER_NAME = 2, PARENT = 4, CODE_END = 27, STACK_START = 28 };
    g_autofree char *name = g_strdup_printf("task/%d/stat", pid), *stat = read_proc(pid, name);
    char *next = stat ? strrchr(stat, ')') : NULL;
    uint64_t fields[STACK_START + 1] = {0};

    for (unsigned i = AFTER_NAME + 1; next && i <= STACK_START; i++)
        if ((next = strchr(next + 1, ' ')))
            fields[i] = strtoull(next, NULL, 10);
    return (struct lineage){(pid_t)fields[PARENT], fields[CODE_END] && fields[STACK_START]
                                                       ? fields[CODE_END] ^ fields[STACK_START]
                                                       : 0};
}

uint32_t own_pid_namespace(void)
{
    struct stat status;

    if (stat("/proc/self/ns/pid", &status) || status.st_ino == INITIAL_PID_NAMESPACE)
        return 0;
    return status.st_ino;
}
