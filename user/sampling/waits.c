#include "sampling/waits.h"

#include <sys/syscall.h>

const char *wait_of(const struct tt_sample *sample, const struct interpreter *python)
{
    switch (sample->system_call) {
    case SYS_futex: /* the GIL is the only lock in the interpreter's own data that is held long */
        return sample->argument - python->runtime < python->runtime_size ? "gil" : "lock";
    case SYS_futex_waitv:
    case SYS_flock:
    case SYS_semop:
    case SYS_semtimedop:
        return "lock";
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return "sleep";
    case SYS_select: /* with no descriptors, as in time.sleep() before Python 3.11 */
    case SYS_pselect6:
        return (int)sample->argument ? "poll" : "sleep";
    case SYS_poll:
    case SYS_ppoll:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_accept:
    case SYS_accept4:
        return "poll";
    case SYS_wait4:
    case SYS_waitid:
    case SYS_vfork:
        return "child";
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_connect:
    case SYS_io_getevents:
    case SYS_io_uring_enter:
        return "io";
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_brk:
        return "memory";
    default:
        return sample->system_call < 0 ? "memory" : sample->status == THREAD_IN_IO ? "io" : "other";
    }
}
