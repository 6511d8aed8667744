/* Divides a thread's time into whole turns of its loop: at each event of a given name, or at each
 * step of an optimizer. */
#pragma once

#include "stages/step_draft.h"

#define OTHER_MARKS 8

/* One thread's. Start from zeros, and set `on_whole`. */
struct turn {
    void (*on_whole)(struct turn *turn, const struct event *boundary, const char *name);
    struct step_draft draft;
    bool is_open;
    bool has_work; /* outside the optimizer */
    uint64_t last_length_ns;

    /* A loop may have several optimizers. A mark is one of them, by its name and line. */
    uint64_t mark, others[OTHER_MARKS]; /* that bounds turns; those that have come since it did */
    unsigned other_count;

    uint64_t current_mark; /* of the last operation, if it was in the optimizer's phase */
    bool has_seen_any, has_ranges;
};

/* Takes each operation or autograd node, after any boundary that it makes. */
void turn_add(struct turn *turn, const struct event *event, bool is_outermost);

/* Each of these may call on_whole(). A turn begins with the start of a named event. */
void turn_begin_at(struct turn *turn, const struct event *named);

/* A turn ends with an optimizer's range. Without ranges, one begins with the first of a run of
 * operations in the optimizer's phase. Takes each range and outermost operation. */
void turn_follow_optimizer(struct turn *turn, const struct event *event);

/* Forgets the turn, since events may be missed from here on. */
void turn_clear(struct turn *turn);
