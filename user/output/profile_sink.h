/* The output of `profile`, which is written at the end. */
#pragma once

#include "event/sink.h"

enum profile_format { PROFILE_TEXT, PROFILE_JSON, PROFILE_FOLDED, PROFILE_HTML };

/* The words of -f, then NULL. */
extern const char *const profile_format_names[];

/* The sink owns the stream. */
struct sink *profile_sink_new(struct stream *stream, enum profile_format format, bool is_live);
