/* What a runtime implements. It is a folder of user/runtimes that defines `const struct runtime
 * NAME_runtime`, and usually a program bpf/NAME/NAME.bpf.c. The Makefile builds the table from the
 * folders. All but its name is optional.
 *
 * decode() and receive() run on the thread that reads the ring, after the source was planned. */
#pragma once

#include "decode/frames.h"
#include "decode/python_package.h"
#include "decode/source.h"
#include "decode/timeline.h"
#include "event/format.h"
#include "event/job_state.h"

/* Appends the line that a runtime itself would print, from the event alone. False, with nothing
 * appended, if there is none. `first` is true until a call has returned true. */
typedef bool native_line(GString *out, const struct event *event, const struct line_style *style,
                         bool first);

/* A library in the target that sends a runtime's operations through tensortrace.h, in place of the
 * adapter. It batches them, and a thread of its own polls the gates and sends all batches. */
struct bridge {
    const char *title;        /* of the runtime, for messages */
    const char *polls_symbol; /* an exported uint64_t that counts those polls */

    /* Whether the bridge gives all that this source of the runtime's adapter would, at less
     * cost. */
    bool (*replaces)(const struct source *adapter, const struct selection *selection);

    /* Adds to each of the bridge's events what the adapter would have known. */
    void (*complete)(struct event *event);
};

/* Finds in a process's memory how far it has come in its groups' collectives. */
struct group_reader {
    /* Adds to `process->groups`, and may correct its rank. `threads` are its struct job_thread,
     * from the newest. The process runs on, so a read that fails may succeed the next time. `memo`
     * starts as NULL, and is kept for the whole job. */
    bool (*read)(void **memo, const GArray *threads, struct job_rank *process, GError **error);
    GDestroyNotify free_memo;
};

struct runtime {
    const char *name;
    const char *looks_for; /* for the message that says nothing was found */
    struct probe_set probes;
    bool reads_header; /* its probes are those of tensortrace.h, whose events name their runtimes */

    /* Fills in the event from a record. For a span it is called with the open record, then with the
     * closing one unless the function threw; for a RECORD_BEGIN, with that and each RECORD_NOTE.
     * The payload has envelope->size untrusted bytes. A tensor that is given a `slot` gets the
     * contents that were sent ahead of this record. */
    void (*decode)(struct source *source, const struct envelope *envelope, const void *payload,
                   struct event *event);

    /* Optional, in place of decode(): takes each RECORD_PACKET, which may hold any number of
     * events. */
    void (*receive)(struct source *source, const struct envelope *envelope, const void *payload,
                    struct timeline *timeline);

    native_line *native;
    native_line *native_for_others; /* for an event whose own runtime has no line */
    const struct format *format;
    const struct bridge *bridge;
    const struct runtime_frames *frames;
    const struct group_reader *group_reader;
    const struct python_package *python_package; /* exactly one runtime has it */
    const char *python_files;    /* a regular expression for the paths of another's Python code */
    bool hides_inner_operations; /* in lines for people, unless --depth is given */
    bool is_kernel_library;      /* other runtimes call it, also from their thread pools */
    bool has_executor_threads;   /* they compute the nodes of a graph that another thread runs */
};

/* Ends with NULL. */
extern const struct runtime *const runtimes[];

const struct runtime *runtime_by_name(const char *name);

/* NULL unless that runtime has one. It is quick enough to call for each event. */
const struct bridge *runtime_bridge(const char *name);

const struct python_package *runtimes_python_package(void);

/* Every runtime's `looks_for`, joined with commas. The caller frees it. */
char *runtimes_looked_for(void);
