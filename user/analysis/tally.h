/* Totals of operations, in one row for each distinct key. Past a cap on rows, new keys share a row
 * named "(other)", so memory never grows with the number of events.
 *
 * An operation inside one of its own name and row, as when an overload calls another, is part of
 * that call: it adds self time, but no call and no duration. */
#pragma once

#include "analysis/histogram.h"
#include "event/event.h"

#define MAX_ROWS 10000

enum grouping { BY_NAME, BY_SHAPE, BY_COMPONENT, BY_RUNTIME, BY_THREAD, BY_PROCESS };

/* The words of --by, then NULL. */
extern const char *const grouping_names[];

/* What the grouping does not use is empty or 0. */
struct row_key {
    const char *runtime, *component, *name, *shapes, *host;
    uint32_t pid, tid;
    uint8_t kind;
    const struct row *owner; /* in another tally, which this one breaks down */
};

/* The narrowest of its name, component and runtime; empty for a thread or a process. */
static inline const char *row_key_title(const struct row_key *key)
{
    return *key->name ? key->name : *key->component ? key->component : key->runtime;
}

struct row {
    struct row_key key;
    unsigned number; /* in order of appearance, from 1 */
    uint64_t calls, failed;
    bool timed; /* some of the calls are */
    uint64_t total_ns, self_ns, device_ns;
    uint64_t published_self_ns; /* set by tally_publish() */
    uint64_t p50_ns, p99_ns;    /* set by tally_rows() */
    double flops, bytes;        /* of the calls that state them */
    double timed_flops;         /* of those whose time is known, */
    uint64_t flops_ns;          /* and that time */
    struct histogram durations; /* of the timed calls that finished */
    const struct row *original; /* of a copy */
};

struct tally *tally_new(enum grouping grouping, unsigned max_rows);
void tally_free(struct tally *tally);

/* Returns the row, which lasts as long as the tally. `owner` may be NULL. */
const struct row *tally_add(struct tally *tally, const struct event *event, uint64_t self_ns,
                            const struct row *owner);

/* Takes time out of the self time of an operation that was added already, for a child that came
 * after it. False if there is no recent operation with this id. */
bool tally_deduct(struct tally *tally, uint64_t id, uint64_t ns);

/* Raises each row's published self time to its self time. Unlike that, it never falls. */
void tally_publish(struct tally *tally);

/* After the last event: counts the calls inside namesakes that never came. */
void tally_finish(struct tally *tally);

/* Multiplies the counts and total times. The histograms stay as they are. */
void tally_scale(struct tally *tally, double factor);

/* Copies of the rows, by falling self time. Their texts last as long as the tally, and their
 * histograms' buckets until the next addition. */
GArray *tally_rows(const struct tally *tally);

/* The row of this tally with the same key as one of another, or NULL. */
const struct row *tally_find(const struct tally *tally, const struct row_key *key);

/* Whether some keys had to share a row. */
bool tally_overflowed(const struct tally *tally);

uint64_t rows_self_ns(const GArray *rows);

static inline const struct row *row_at(const GArray *rows, unsigned index)
{
    return &g_array_index(rows, struct row, index);
}
