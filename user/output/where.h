/* What `where` prints. */
#pragma once

#include "analysis/stalls.h"
#include "base/stream.h"

/* Also sorts the threads, and closes the stream. */
bool where_write(struct stream *stream, struct job_state *job, bool as_json, GError **error);

/* Its parts. capture/job_state_reader.c reads the JSON back. */
void where_append_json(GString *out, const struct job_state *job, const GArray *stalls);
void where_append_stalls(GString *out, const struct job_state *job, const GArray *stalls);

/* "blocked on lock", "running Python". */
void where_append_state(GString *out, const struct job_thread *thread);
