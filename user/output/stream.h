/* A buffered output file. Append to `buffer`, then call stream_appended(). After a failed write the
 * stream discards what it is given, and stream_close() reports the failure. */
#pragma once

#include "event/sink.h"

struct stream {
    GString *buffer;
    char *name;
    int fd;
    int failure; /* errno of the first failed write */
    bool untouched;
    uint64_t unwritten; /* events: see struct sink */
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

/* The start of a sink that owns a stream. */
struct stream_sink {
    struct sink sink;
    struct stream *stream;
};

/* Its other calls flush, close and free the stream, and free the sink. Replace those that must do
 * more. */
struct stream_sink stream_sink(struct stream *stream,
                               void (*event)(struct sink *sink, const struct event *event));
void stream_sink_free(struct sink *sink);
