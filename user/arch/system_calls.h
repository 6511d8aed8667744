/* The system call of a thread that ptrace has stopped. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether it is on its way out of one that forks or calls exec, and that will not be restarted. */
bool system_call_ends_fork_or_exec(pid_t tid);
