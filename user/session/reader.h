/* Drains the ring into a sink. It has a thread to itself, so a blocked output never holds up a
 * target. */
#pragma once

#include "kernel/programs.h"
#include "session/catalog.h"
#include "stages/pipeline.h"

/* What the attaching thread knows and the event stream must show, in its place in time. */
struct news {
    enum {
        NEWS_FOUND,
        NEWS_IMAGE_ENDED,
        NEWS_GAP,
        NEWS_BRIDGED,
        NEWS_PAUSED,
        NEWS_WINDOW,
        NEWS_FILE_UNUSED
    } type;
    uint64_t time_ns; /* 0 for now */
    pid_t pid;
    uint64_t since_ns;             /* when a gap began */
    const struct source *source;   /* that was found, attached late, or chosen as a bridge */
    char program[16];              /* of a gap that has no source, as the code was not examined */
    const struct source *relieved; /* the adapter that a bridge takes over from, or NULL */
    struct window window;          /* post it before control->since_ns changes */
    struct code_file *file;        /* which the reader frees, once it has read its last record */
};

/* Losses are counted for all targets together, so they carry a pid only if `only_pid` is set. */
struct reader *reader_new(struct programs *programs, struct catalog *catalog,
                          struct pipeline *pipeline, pid_t only_pid, GError **error);
void reader_free(struct reader *reader);

/* Returns after reader_finish(), or when the sink wants no more. */
void reader_run(struct reader *reader);

/* These are for other threads. Turn tracing off before finishing. */
void reader_post(struct reader *reader, struct news news);
void reader_finish(struct reader *reader);
uint64_t reader_work_ns(const struct reader *reader); /* its CPU time */
uint64_t reader_longest_span_ns(const struct reader *reader);
