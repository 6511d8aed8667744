/* A buffered output file. Append to `buffer`, then call stream_appended(). After a failed write the
 * stream discards what it is given, and stream_close() reports the failure. */
#pragma once

#include "base/error.h"

enum flow {
    FLOW_OPEN,
    FLOW_ENDED,  /* nobody wants more, as when a pipe closes */
    FLOW_FAILED, /* closing will say why */
};

struct stream {
    GString *buffer;
    char *name;
    int fd;
    int failure; /* errno of the first failed write */
    bool untouched;
    uint64_t unwritten; /* a count of events: see struct sink */
};

/* NULL or "-" is standard output. A file keeps its contents until the first write or a clean close,
 * so a run that fails to start loses nothing. */
struct stream *stream_open(const char *path, GError **error);
void stream_appended(struct stream *stream);
enum flow stream_flush(struct stream *stream);
bool stream_close(struct stream *stream, GError **error);
void stream_free(struct stream *stream);

bool stream_is_terminal(const struct stream *stream);
bool stream_wants_colour(const struct stream *stream);
bool is_regular_file(int fd);
