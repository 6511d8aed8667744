/* A runtime is a folder of user/runtimes that defines `const struct runtime NAME_runtime`, and
 * usually a program bpf/NAME.bpf.c. The Makefile builds the table from the folders.
 *
 * It is shown each mapped file once, answers with probe sites, and turns its records into events.
 * recognise() and plan() run on the thread that attaches; decode() and receive() on the one that
 * reads the ring, and only afterwards. A source is freed once no process maps its file. */
#pragma once

#include "event/timeline.h"
#include "output/lines.h"
#include "runtimes/plan.h"

/* One runtime in one file, shared by every process that maps it. */
struct source {
    uint16_t id;
    const struct runtime *runtime;
    const struct elf_file *file;
    GPtrArray *names; /* that its events carry: the runtime's, unless recognise() adds others */
    char *version;    /* or NULL */
    char *summary;    /* for `list`: what was found; or NULL */
    uint64_t kinds;   /* that it can give */
    void *state;      /* the runtime's own */
    struct plan plan;
};

struct map_entries;

enum runtime_role {
    ROLE_ADAPTER, /* probes a stock library's functions */
    ROLE_PROBES,  /* reads the header's probes */
    ROLE_SUPPORT, /* serves the tracer itself, and gives no events of its own */
};

struct runtime {
    const char *name;
    enum runtime_role role;
    const char *looks_for; /* for the message that says nothing was found */
    const void *(*bytecode)(size_t *size);

    /* False with no error means that the runtime is not in this file. */
    bool (*recognise)(struct source *source, GError **error);

    /* Adds the sites that the selection needs to source->plan. Called once, after recognise(). */
    bool (*plan)(struct source *source, const struct selection *selection, GError **error);

    /* Optional: writes to the program's own maps, before the source is first attached. */
    bool (*prepare)(const struct source *source, struct map_entries *stored, GError **error);

    /* Fills in the event from a record. For a span it is called with the open record, then with the
     * closing one unless the function threw. The payload has envelope->size untrusted bytes. A
     * tensor that is given a `slot` gets the contents that were sent ahead of this record. */
    void (*decode)(struct source *source, const struct envelope *envelope, const void *payload,
                   struct event *event);

    /* In place of decode(), for each RECORD_PACKET, which need not be one span or moment. */
    void (*receive)(struct source *source, const struct envelope *envelope, const void *payload,
                    struct timeline *timeline);

    /* Optional: appends the line that the runtime itself would print, from the event alone. False,
     * with nothing appended, if there is none. `first` until it has once returned true. */
    bool (*native)(GString *out, const struct event *event, const struct line_style *style,
                   bool first);

    GDestroyNotify free_state;
};

/* Ends with NULL. */
extern const struct runtime *const runtimes[];

const struct runtime *runtime_by_name(const char *name);

/* "tensortrace.h probes, oneDNN (dnnl_primitive_execute)" */
char *runtimes_looked_for(void);

/* Whether -r lets any of its events through. */
bool source_is_selected(const struct source *source, const struct selection *selection);
