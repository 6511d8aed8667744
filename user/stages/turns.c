#include "stages/turns.h"

#include "base/cache.h"
#include "decode/runtime.h"

#include <fnmatch.h>

/* Two optimizers that one line steps in a row have one mark. The second is known by a start that
 * comes, with no work between, within this part of a turn. */
#define LEAST_TURN_PART 50

static bool is_in_optimizer(const struct event *event)
{
    return strcmp(context_text(event->context, CONTEXT_PHASE), PHASE_OPTIMIZER) == 0;
}

void turn_add(struct turn *turn, const struct event *event, bool is_outermost)
{
    if (!turn->is_open)
        return;
    if (is_outermost && event->time_ns >= turn->draft.start_ns)
        turn->draft.probe_ns += event->probe_ns;
    turn->has_work |= !is_in_optimizer(event);
    /* An operation of a kernel library has its own idea of the shapes. */
    if (is_outermost || !event->context)
        step_draft_offer_inputs(&turn->draft, event);
}

static void divide(struct turn *turn, const struct event *boundary, const char *name,
                   uint64_t time_ns)
{
    if (turn->is_open && time_ns > turn->draft.start_ns) {
        turn->draft.end_ns = time_ns;
        turn->draft.stands_for = event_amount(boundary, STANDS_FOR_KEY);
        turn->last_length_ns = time_ns - turn->draft.start_ns;
        turn->on_whole(turn, boundary, name);
    }
    turn->draft = (struct step_draft){.start_ns = time_ns};
    turn->is_open = true;
    turn->has_work = false;
}

void turn_begin_at(struct turn *turn, const struct event *named)
{
    divide(turn, named, named->name, named->time_ns);
}

/* The mark that bounds turns is the first that was seen, until another comes twice without it. */
static bool bounds_turns(struct turn *turn, uint64_t mark)
{
    if (turn->mark && mark != turn->mark) {
        unsigned i = 0;
        while (i < turn->other_count && turn->others[i] != mark)
            i++;
        if (i == turn->other_count && i < OTHER_MARKS) {
            turn->others[turn->other_count++] = mark;
            return false;
        }
        turn->is_open = false;
    }
    turn->mark = mark;
    turn->other_count = 0;
    return true;
}

static uint64_t mark_of(const struct event *event, const char *name)
{
    return cache_key(g_str_hash(name), g_str_hash(context_text(event->context, CONTEXT_LINE)));
}

static void follow_range(struct turn *turn, const struct event *range)
{
    if (fnmatch(runtimes_python_package()->optimizer_step, range->name, 0) != 0)
        return;
    if (!turn->has_ranges) { /* what was taken for a mark lay in a range that began unseen */
        turn_clear(turn);
        turn->mark = 0;
        turn->has_ranges = true;
    }
    const bool is_second =
        turn->is_open && !turn->has_work &&
        range->time_ns < turn->draft.start_ns + turn->last_length_ns / LEAST_TURN_PART;
    if (!is_second && bounds_turns(turn, mark_of(range, range->name)))
        divide(turn, range, range->name, event_end_ns(range));
}

static bool is_in_optimizers_range(const struct event *event)
{
    for (const struct event *span = event->enclosing; span; span = span->enclosing)
        if (span->kind == KIND_RANGE && is_in_optimizer(span))
            return true;
    return false;
}

void turn_follow_optimizer(struct turn *turn, const struct event *event)
{
    if (event->kind == KIND_RANGE)
        follow_range(turn, event);
    if (event->kind == KIND_RANGE || turn->has_ranges || !event->context)
        return;
    const uint64_t before = turn->current_mark;
    const bool is_marking = is_in_optimizer(event) && !is_in_optimizers_range(event);

    turn->current_mark = is_marking ? mark_of(event, "") : 0;
    /* The first operation that is seen may lie in the middle of the optimizer's. */
    if (is_marking && turn->has_seen_any && turn->current_mark != before &&
        bounds_turns(turn, turn->current_mark))
        divide(turn, event, PHASE_OPTIMIZER, event->time_ns);
    turn->has_seen_any = true;
}

void turn_clear(struct turn *turn)
{
    turn->is_open = turn->has_seen_any = false;
    turn->other_count = 0;
}
