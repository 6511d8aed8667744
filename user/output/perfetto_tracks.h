/* The tracks of a Perfetto trace. Each is described in the output when it is first needed. */
#pragma once

#include "event/sink.h"
#include "output/perfetto_schema.h"

enum track_type {
    TRACK_OF_PROCESS,
    TRACK_OF_THREAD,
    TRACK_OF_SLICES,  /* named, inside the process */
    TRACK_OF_BYTES,   /* a named counter, likewise */
    TRACK_OF_NUMBERS, /* such a counter with no unit */
};

struct track {
    uint64_t uuid;
    uint64_t busy_until_ns; /* the caller's own; starts at 0 */
};

struct tracks *tracks_new(GString *out);
void tracks_free(struct tracks *tracks);

/* The event's track of this type, valid until the next call. Only the named types use `name`. */
struct track *tracks_find(struct tracks *tracks, const struct event *event, enum track_type type,
                          const char *name);

/* Names a thread's track, and for a main thread its process's too. */
void tracks_name(struct tracks *tracks, const struct thread_name *thread);

/* Starts a packet, for pb_end() to finish. */
size_t perfetto_begin_packet(GString *out);

/* A TrackEvent message that is being written. */
struct mark {
    size_t packet, body;
};

struct mark perfetto_begin_mark(GString *out, enum mark_type type, uint64_t track,
                                uint64_t time_ns);
void perfetto_end_mark(GString *out, struct mark mark);

/* A string field, as valid UTF-8. */
void perfetto_put_text(GString *out, unsigned field, const char *text);
