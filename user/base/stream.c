#include "base/stream.h"

#include "base/sudo_user.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLUSH_BYTES (64 << 10)

struct stream *stream_open(const char *path, GError **error)
{
    const bool standard = !path || strcmp(path, "-") == 0;
    const int fd = standard ? STDOUT_FILENO : sudo_user_open(path, O_WRONLY | O_CREAT | O_NOCTTY);

    if (fd < 0) {
        error_set(error, "cannot write %s: %s%s", path, g_strerror(errno),
                  errno == EACCES && sudo_user_get()
                      ? "; choose a place where the user who ran sudo may write"
                      : "");
        return NULL;
    }
    struct stream *stream = g_new(struct stream, 1);
    *stream = (struct stream){.buffer = g_string_sized_new(FLUSH_BYTES),
                              .name = g_strdup(standard ? "standard output" : path),
                              .fd = fd,
                              .untouched = !standard};
    return stream;
}

static void write_all(struct stream *stream)
{
    const GString *buffer = stream->buffer;

    /* EINVAL is the answer of a pipe or a device, which has nothing to empty. */
    if (stream->untouched && ftruncate(stream->fd, 0) && errno != EINVAL)
        stream->failure = errno;
    stream->untouched = false;
    for (size_t done = 0; done < buffer->len && !stream->failure;) {
        const ssize_t written = write(stream->fd, buffer->str + done, buffer->len - done);
        if (written >= 0)
            done += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = stream->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            stream->failure = errno;
    }
    g_string_truncate(stream->buffer, 0);
    if (!stream->failure || stream->failure == EPIPE)
        stream->unwritten = 0;
}

void stream_appended(struct stream *stream)
{
    if (stream->buffer->len >= FLUSH_BYTES)
        write_all(stream);
}

enum flow stream_flush(struct stream *stream)
{
    struct pollfd state = {.fd = stream->fd};

    if (stream->buffer->len)
        write_all(stream);
    else if (!stream->failure && poll(&state, 1, 0) > 0 && state.revents & POLLERR)
        stream->failure = EPIPE; /* notice a closed pipe even when there is nothing to write */
    return !stream->failure ? FLOW_OPEN : stream->failure == EPIPE ? FLOW_ENDED : FLOW_FAILED;
}

bool stream_close(struct stream *stream, GError **error)
{
    write_all(stream);
    if (stream->fd != STDOUT_FILENO && close(stream->fd) && !stream->failure)
        stream->failure = errno;
    stream->fd = -1;
    if (stream->failure && stream->failure != EPIPE)
        return fail(error, "cannot write %s: %s", stream->name, g_strerror(stream->failure));
    return true;
}

void stream_free(struct stream *stream)
{
    if (stream->fd >= 0 && stream->fd != STDOUT_FILENO)
        close(stream->fd);
    g_string_free(stream->buffer, true);
    g_free(stream->name);
    g_free(stream);
}

bool stream_is_terminal(const struct stream *stream)
{
    return isatty(stream->fd);
}

bool stream_wants_colour(const struct stream *stream)
{
    const char *no_colour = g_getenv("NO_COLOR");

    return stream_is_terminal(stream) && !(no_colour && *no_colour) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool is_regular_file(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}
