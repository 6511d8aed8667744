#include "arch/system_calls.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

/* On the way into a system call, the result register reads -ENOSYS. */
bool system_call_ends_fork_or_exec(pid_t tid)
{
    struct user_regs_struct registers = {0};

    ptrace(PTRACE_GETREGS, tid, 0, &registers);
    const long number = (long)registers.orig_rax, result = (long)registers.rax;
    return result != -ENOSYS &&
           (number == SYS_execve || number == SYS_fork || number == SYS_vfork ||
            number == SYS_clone || number == SYS_clone3);
}
