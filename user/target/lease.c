#include "target/lease.h"

#include <fcntl.h>
#include <sys/stat.h>

/* The kernel does not count the descriptor from memfd_create() among a file's writers. */
static bool is_writable_memfd(int fd)
{
    const int seals = fcntl(fd, F_GET_SEALS);
    struct stat status;

    return seals >= 0 && !(seals & F_SEAL_WRITE) && fstat(fd, &status) == 0 && !status.st_nlink;
}

bool lease_take(int fd)
{
    return !is_writable_memfd(fd) && fcntl(fd, F_SETSIG, LEASE_SIGNAL) == 0 &&
           fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
}

bool lease_is_broken(int fd)
{
    return fcntl(fd, F_GETLEASE) != F_RDLCK;
}

void lease_release(int fd)
{
    fcntl(fd, F_SETLEASE, F_UNLCK);
}
