#include "target/child.h"

#include "base/capabilities.h"
#include "base/invoker.h"
#include "target/process.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOLLOWED \
    (PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE)

static char **environment_for(const struct invoker *invoker)
{
    char **environment = g_get_environ();

    if (!invoker || !invoker->name)
        return environment;
    environment = g_environ_setenv(environment, "HOME", invoker->home, true);
    environment = g_environ_setenv(environment, "USER", invoker->name, true);
    return g_environ_setenv(environment, "LOGNAME", invoker->name, true);
}

/* Until exec the child holds the tracer's descriptors, so it first closes itself to its user. */
static bool give_up_rights(const struct invoker *invoker)
{
    prctl(PR_SET_DUMPABLE, 0);
    if (invoker && (setgroups(invoker->group_count, invoker->groups) || setgid(invoker->gid) ||
                    setuid(invoker->uid)))
        return false;
    return getuid() == 0 || capabilities_drop();
}

/* Capabilities from its file make a process undumpable, and a fork of it could then be seized only
 * with CAP_SYS_PTRACE. The capabilities themselves keep other processes out meanwhile. */
static pid_t fork_seizable(void)
{
    const bool was_dumpable = prctl(PR_GET_DUMPABLE) == 1;

    prctl(PR_SET_DUMPABLE, 1);
    const pid_t pid = fork();
    if (pid)
        prctl(PR_SET_DUMPABLE, was_dumpable);
    return pid;
}

/* Runs after fork. `line` first brings the word to go on, then takes back errno if exec fails. */
static G_NORETURN void become(char **command, char **environment, const struct invoker *invoker,
                              int line)
{
    sigset_t none;
    char go;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (read(line, &go, 1) == 1 && give_up_rights(invoker))
        execvpe(command[0], command, environment);
    send(line, &errno, sizeof errno, MSG_NOSIGNAL);
    _exit(EXIT_FAILED);
}

static bool fail_to_run(const char *program, int cause, GError **error)
{
    /* The search also reports a folder of PATH that the user may not enter. */
    g_autofree char *found = cause == EACCES ? g_find_program_in_path(program) : NULL;

    if ((cause == ENOENT || (cause == EACCES && !found)) && !strchr(program, '/'))
        return fail(error,
                    "%s: command not found; sudo resets PATH, so to keep a virtual environment's, "
                    "run: sudo env \"PATH=$PATH\" tensortrace -- %s ...",
                    program, program);
    return fail(error, "cannot run %s: %s", program, g_strerror(cause));
}

bool child_start(struct child *child, char **command, GError **error)
{
    const struct invoker *invoker = invoker_get();
    g_auto(GStrv) environment = environment_for(invoker);
    int line[2], cause = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line))
        return fail_to_run(command[0], errno, error);
    *child = (struct child){.pid = fork_seizable()};
    if (child->pid == 0) {
        close(line[0]);
        become(command, environment, invoker, line[1]);
    }
    const bool seized = child->pid > 0 && ptrace(PTRACE_SEIZE, child->pid, 0, FOLLOWED) == 0;
    if (!seized)
        error_set(error, "cannot start %s under ptrace: %s; start it yourself and use -p",
                  command[0], g_strerror(errno));
    close(line[1]);
    if (seized && write(line[0], "", 1) == 1 && read(line[0], &cause, sizeof cause) > 0)
        fail_to_run(command[0], cause, error);
    close(line[0]);
    return seized && !cause;
}

static void note_end(struct child *child, pid_t tid, int status)
{
    if (tid != child->pid)
        return;
    child->ended = true;
    child->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static bool is_stop_signal(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* The id that the thread had before; it now has the process's. */
static pid_t caller_of_exec(pid_t pid)
{
    unsigned long former = pid;

    ptrace(PTRACE_GETEVENTMSG, pid, 0, &former);
    return (pid_t)former;
}

static void attend_stop(pid_t tid, int status, const struct child_observer *observer)
{
    const int event = status >> 16;
    int signal = WSTOPSIG(status);

    if (event == PTRACE_EVENT_STOP && is_stop_signal(signal)) {
        ptrace(PTRACE_LISTEN, tid, 0, 0); /* job control: it stays stopped until SIGCONT */
        return;
    }
    if (event == PTRACE_EVENT_EXEC)
        observer->has_new_image(tid, caller_of_exec(tid) != tid, observer->context);
    else if (event == PTRACE_EVENT_STOP && process_of_thread(tid) == tid)
        observer->may_be_new(tid, observer->context);
    if (event || (signal == SIGURG && observer->owns_signal(tid, observer->context)))
        signal = 0;
    ptrace(PTRACE_CONT, tid, 0, signal);
}

void child_attend(struct child *child, const struct child_observer *observer)
{
    int status;

    for (pid_t tid; (tid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        if (WIFSTOPPED(status))
            attend_stop(tid, status, observer);
        else
            note_end(child, tid, status);
    }
}

void child_check(struct child *child)
{
    int status;

    if (!child->ended && waitpid(child->pid, &status, WNOHANG) == child->pid && !WIFSTOPPED(status))
        note_end(child, child->pid, status);
}
