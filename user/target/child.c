#include "target/child.h"

#include "base/capabilities.h"
#include "base/sudo_user.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static char **environment_for(const struct sudo_user *sudo_user)
{
    char **environment = g_get_environ();

    if (!sudo_user || !sudo_user->name)
        return environment;
    environment = g_environ_setenv(environment, "HOME", sudo_user->home, true);
    environment = g_environ_setenv(environment, "USER", sudo_user->name, true);
    return g_environ_setenv(environment, "LOGNAME", sudo_user->name, true);
}

/* Until exec the child holds the tracer's descriptors, so it first closes itself to its user. */
static bool give_up_rights(const struct sudo_user *sudo_user)
{
    prctl(PR_SET_DUMPABLE, 0);
    if (sudo_user && (setgroups(sudo_user->group_count, sudo_user->groups) ||
                      setgid(sudo_user->gid) || setuid(sudo_user->uid)))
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
static G_NORETURN void become(char **command, char **environment, const struct sudo_user *sudo_user,
                              int line)
{
    sigset_t none;
    char go;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (read(line, &go, 1) == 1 && give_up_rights(sudo_user))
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

bool child_fork(struct child *child, char **command, GError **error)
{
    const struct sudo_user *sudo_user = sudo_user_get();
    g_auto(GStrv) environment = environment_for(sudo_user);
    int line[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line))
        return fail_to_run(command[0], errno, error);
    *child = (struct child){.pid = fork_seizable(), .program = command[0], .line = line[0]};
    const int cause = errno;
    if (child->pid == 0) {
        close(line[0]);
        become(command, environment, sudo_user, line[1]);
    }
    close(line[1]);
    if (child->pid < 0)
        close(line[0]);
    return child->pid > 0 || fail_to_run(command[0], cause, error);
}

void child_cancel(struct child *child)
{
    close(child->line);
}

bool child_run(struct child *child, GError **error)
{
    int cause = 0;

    if (write(child->line, "", 1) == 1 && read(child->line, &cause, sizeof cause) > 0)
        fail_to_run(child->program, cause, error);
    close(child->line);
    return !cause;
}

void child_note_end(struct child *child, int wait_status)
{
    child->status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
    child->ended = true;
}

void child_check(struct child *child)
{
    int status;

    if (!child->ended && waitpid(child->pid, &status, WNOHANG) == child->pid && !WIFSTOPPED(status))
        child_note_end(child, status);
}
