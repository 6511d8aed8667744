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

/* Until exec the child holds the tracer's descriptors. It becomes undumpable first, so that its new
 * user cannot reach them. */
static bool give_up_rights(const struct sudo_user *sudo_user)
{
    prctl(PR_SET_DUMPABLE, 0);
    if (sudo_user && (setgroups(sudo_user->group_count, sudo_user->groups) ||
                      setgid(sudo_user->gid) || setuid(sudo_user->uid)))
        return false;
    return getuid() == 0 || capabilities_drop();
}

/* File capabilities make the tracer undumpable, and its fork could then be seized only with
 * CAP_SYS_PTRACE. So it is dumpable during the fork; its capabilities keep other processes out
 * meanwhile. */
static pid_t fork_seizable(void)
{
    const bool was_dumpable = prctl(PR_GET_DUMPABLE) == 1;

    prctl(PR_SET_DUMPABLE, 1);
    const pid_t pid = fork();
    if (pid)
        prctl(PR_SET_DUMPABLE, was_dumpable);
    return pid;
}

/* Runs in the child. Waits for a byte on `socket_fd`, and sends errno back on it if exec fails. */
static G_NORETURN void become(char **command, char **environment, const struct sudo_user *sudo_user,
                              int socket_fd)
{
    sigset_t none;
    char go;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (read(socket_fd, &go, 1) == 1 && give_up_rights(sudo_user))
        execvpe(command[0], command, environment);
    send(socket_fd, &errno, sizeof errno, MSG_NOSIGNAL);
    _exit(EXIT_FAILED);
}

static bool fail_to_run(const char *program, int cause, GError **error)
{
    /* execvpe() also gives EACCES when a folder of PATH is closed to the user. */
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
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return fail_to_run(command[0], errno, error);
    *child = (struct child){.pid = fork_seizable(), .program = command[0], .socket_fd = sockets[0]};
    const int cause = errno;
    if (child->pid == 0) {
        close(sockets[0]);
        become(command, environment, sudo_user, sockets[1]);
    }
    close(sockets[1]);
    if (child->pid < 0)
        close(sockets[0]);
    return child->pid > 0 || fail_to_run(command[0], cause, error);
}

void child_cancel(struct child *child)
{
    close(child->socket_fd);
}

bool child_run(struct child *child, GError **error)
{
    int cause = 0;

    if (write(child->socket_fd, "", 1) == 1 && read(child->socket_fd, &cause, sizeof cause) > 0)
        fail_to_run(child->program, cause, error);
    close(child->socket_fd);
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
