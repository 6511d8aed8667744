/* Reads the events of one capture, holding one frame at a time. */
#pragma once

#include "capture/frame_file.h"
#include "event/sink.h"

/* How events are changed as they are read, so that those of several captures can be merged. */
struct adjustment {
    uint64_t shift_ns;
    uint64_t id_factor, id_offset;
    bool name_host;
    struct sink *sink; /* is told of the runtimes and the names of threads */
};

struct capture_facts {
    struct trace_origin origin;
    uint64_t kinds; /* that were selected */
    bool recorded;  /* written by tensortrace, so its origin identifies it */
    const struct frame_file *file;
};

struct capture *capture_open(const char *path, GError **error);
void capture_close(struct capture *capture);
const struct capture_facts *capture_facts(const struct capture *capture);

/* The next event, which lasts until the next call; NULL at the end. The events of a damaged frame
 * come as one loss. */
struct event *capture_next(struct capture *capture, const struct adjustment *adjustment);

/* Fails if what was read was damaged, and warns if it was incomplete in any other way. */
bool capture_check(struct capture *capture, GError **error);
