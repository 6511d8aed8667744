/* Drains the ring into a sink. It has a thread to itself, so a blocked output never holds up a
 * target. */
#pragma once

#include "kernel/programs.h"
#include "sampling/sampler.h"
#include "session/catalog.h"
#include "stages/pipeline.h"

/* A message from the attaching thread, which the reader applies at its place in time among the
 * records. */
struct message {
    enum {
        MESSAGE_FOUND,
        MESSAGE_SCANNED,
        MESSAGE_IMAGE_ENDED,
        MESSAGE_GAP,
        MESSAGE_BRIDGED,
        MESSAGE_PAUSED,
        MESSAGE_WINDOW,
        MESSAGE_FILE_UNUSED
    } type;
    uint64_t time_ns; /* 0 for now */
    pid_t pid;
    uint64_t since_ns;             /* when a gap began */
    const struct source *source;   /* that was found, attached late, or chosen as a bridge */
    char program[16];              /* the process's name, for a gap that has no source */
    const struct source *replaced; /* the adapter that a bridge takes over from, or NULL */
    struct window window;          /* post it before control->since_ns changes */
    struct code_file *file;        /* the reader frees it after its last record */
};

/* Losses are counted for all targets together, so they carry a pid only if `only_pid` is set. The
 * sampler may be NULL. */
struct reader *reader_new(struct programs *programs, struct catalog *catalog,
                          struct pipeline *pipeline, struct sampler *sampler, pid_t only_pid,
                          GError **error);
void reader_free(struct reader *reader);

/* Returns after reader_finish(), or when the sink wants no more. */
void reader_run(struct reader *reader);

/* Other threads call these. Turn tracing off before reader_finish(). */
void reader_post(struct reader *reader, struct message message);
void reader_finish(struct reader *reader);
uint64_t reader_work_ns(const struct reader *reader); /* the reader's CPU time */
uint64_t reader_longest_span_ns(const struct reader *reader);
