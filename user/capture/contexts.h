/* The contexts of a frame's rows, and the texts that they share. Each is stored once in a frame. */
#pragma once

#include "base/protobuf.h"
#include "event/context.h"

struct context_writer *context_writer_new(void);
void context_writer_free(struct context_writer *writer);

/* The context's number in this frame, from 1; 0 for NULL. A new one is appended to `out`, as fields
 * of the frame. */
uint32_t context_writer_add(struct context_writer *writer, const struct context *context,
                            GString *out);
void context_writer_start_frame(struct context_writer *writer);

struct context_reader {
    GPtrArray *texts;    /* GRefStrings */
    GPtrArray *contexts; /* number 0 is NULL */
    size_t copied_bytes; /* as printed, which bounds what the contexts take */
};

void context_reader_init(struct context_reader *reader);
void context_reader_clear(struct context_reader *reader);
void context_reader_start_frame(struct context_reader *reader);

/* Takes a FRAME_TEXT or a FRAME_CONTEXT. False if it is malformed, or one too many. */
bool context_reader_take(struct context_reader *reader, const struct pb_field *field);
