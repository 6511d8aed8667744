#include "base/invoker.h"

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

static void *find_invoker(G_GNUC_UNUSED void *unused)
{
    guint64 uid, gid;

    if (geteuid() != 0 || !id_from_environment("SUDO_UID", &uid) ||
        !id_from_environment("SUDO_GID", &gid) || uid == 0)
        return NULL;

    struct invoker *invoker = g_new0(struct invoker, 1);
    const struct passwd *account = getpwuid(uid);
    invoker->uid = uid;
    invoker->gid = gid;
    if (account) {
        invoker->name = g_strdup(account->pw_name);
        invoker->home = g_strdup(account->pw_dir);
        invoker->groups = g_new(gid_t, NGROUPS_MAX);
        invoker->group_count = NGROUPS_MAX;
        getgrouplist(invoker->name, gid, invoker->groups, &invoker->group_count);
    }
    return invoker;
}

const struct invoker *invoker_get(void)
{
    static GOnce once = G_ONCE_INIT;

    return g_once(&once, find_invoker, NULL);
}

int invoker_open(const char *path, int flags)
{
    const struct invoker *invoker = invoker_get();

    if (!invoker)
        return open(path, flags | O_CLOEXEC, 0666);

    /* The tracer has no use for root's supplementary groups, so they are not restored. */
    if (setgroups(invoker->group_count, invoker->groups))
        return -1;
    setfsgid(invoker->gid);
    setfsuid(invoker->uid);
    const int fd = open(path, flags | O_CLOEXEC, 0666), cause = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    errno = cause;
    return fd;
}
