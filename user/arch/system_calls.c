#include "arch/system_calls.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

/* The kernel's codes for a call that it will start again after a signal. Only a ptracer sees them.
 */
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516

/* On the way into a system call, the result register reads -ENOSYS. */
bool system_call_ends_fork_or_exec(pid_t tid)
{
    struct user_regs_struct registers = {0};

    ptrace(PTRACE_GETREGS, tid, 0, &registers);
    const long number = (long)registers.orig_rax, result = (long)registers.rax;
    const bool restarts = -result >= ERESTARTSYS && -result <= ERESTART_RESTARTBLOCK;
    return result != -ENOSYS && !restarts &&
           (number == SYS_execve || number == SYS_fork || number == SYS_vfork ||
            number == SYS_clone || number == SYS_clone3);
}
