#include "base/sudo_user.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <unistd.h>

static bool id_from_environment(const char *variable, guint64 *id)
{
    const char *text = g_getenv(variable);

    return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, id, NULL);
}

static void *find_sudo_user(G_GNUC_UNUSED void *unused)
{
    guint64 uid, gid;

    if (geteuid() != 0 || !id_from_environment("SUDO_UID", &uid) ||
        !id_from_environment("SUDO_GID", &gid) || uid == 0)
        return NULL;

    struct sudo_user *sudo_user = g_new0(struct sudo_user, 1);
    const struct passwd *account = getpwuid(uid);
    sudo_user->uid = uid;
    sudo_user->gid = gid;
    if (account) {
        sudo_user->name = g_strdup(account->pw_name);
        sudo_user->home = g_strdup(account->pw_dir);
        sudo_user->groups = g_new(gid_t, NGROUPS_MAX);
        sudo_user->group_count = NGROUPS_MAX;
        getgrouplist(sudo_user->name, gid, sudo_user->groups, &sudo_user->group_count);
    }
    return sudo_user;
}

const struct sudo_user *sudo_user_get(void)
{
    static GOnce once = G_ONCE_INIT;

    return g_once(&once, find_sudo_user, NULL);
}

int sudo_user_open(const char *path, int flags)
{
    const struct sudo_user *sudo_user = sudo_user_get();

    if (!sudo_user)
        return open(path, flags | O_CLOEXEC, 0666);

    /* The tracer has no use for root's supplementary groups, so they are not restored. */
    if (setgroups(sudo_user->group_count, sudo_user->groups))
        return -1;
    setfsgid(sudo_user->gid);
    setfsuid(sudo_user->uid);
    const int fd = open(path, flags | O_CLOEXEC, 0666), cause = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    errno = cause;
    return fd;
}
