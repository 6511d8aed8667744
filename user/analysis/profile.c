#include "analysis/profile.h"

#include "analysis/facts.h"
#include "analysis/self_time.h"

#include <string.h>

void profile_init(struct profile *profile, enum grouping grouping, unsigned max_rows)
{
    *profile = (struct profile){.grouping = grouping,
                                .tally = tally_new(grouping, max_rows),
                                .self_times = self_times_new()};
    pools_init(&profile->pools);
    flop_total_init(&profile->work);
}

void profile_clear(struct profile *profile)
{
    tally_free(profile->tally);
    g_clear_pointer(&profile->details, tally_free);
    pools_clear(&profile->pools);
    flop_total_clear(&profile->work);
    self_times_free(profile->self_times);
}

static bool is_compilation(const struct event *event)
{
    return event->kind == TT_KIND_COMPILE || event->kind == TT_KIND_CREATE;
}

/* A launch that waited for its device time may come after its parent has been counted. */
static void take_from_parent(struct profile *profile, const struct event *event)
{
    const uint64_t ns = event_stands_for(event) * event->duration_ns;

    if (!tally_deduct(profile->tally, event->parent_id, ns)) {
        self_times_add_child(profile->self_times, event->parent_id, event->duration_ns);
        return;
    }
    if (profile->details)
        tally_deduct(profile->details, event->parent_id, ns);
    for (const struct event *span = event->enclosing; span; span = span->enclosing)
        if (span->id == event->parent_id && is_compilation(span))
            profile->compile_ns -= MIN(profile->compile_ns, event->duration_ns);
}

static const struct row *add_operation(struct profile *profile, const struct event *event)
{
    const uint64_t self_ns = event->timed ? self_times_take(profile->self_times, event) : 0;
    const struct row *row = tally_add(profile->tally, event, self_ns, NULL);

    flop_total_add(&profile->work, event);
    profile->estimated |= event_stands_for(event) > 1;
    profile->unfinished += event->status == STATUS_UNFINISHED;
    if (profile->details)
        tally_add(profile->details, event, self_ns, row);
    if (is_compilation(event))
        profile->compile_ns += self_ns;
    if (event->timed && event->parent_id)
        take_from_parent(profile, event);
    return row;
}

static void add_gap(struct profile *profile, const struct event *gap)
{
    const struct attribute *scale = event_attribute(gap, SCALE_KEY);

    profile->gap_ns += gap->duration_ns;
    if (strcmp(gap->name, WINDOW_GAP_NAME) != 0)
        return;
    profile->estimated = true;
    profile->last_ns = profile->events ? MAX(profile->last_ns, event_end_ns(gap)) : 0;
    if (scale && scale->type == ATTRIBUTE_FLOAT && scale->real > 0 && scale->real <= MAX_WEIGHT) {
        profile->scale_sum += scale->real;
        profile->scale_count++;
    }
}

const struct row *profile_add(struct profile *profile, const struct event *event)
{
    profile->by_kind[event->kind]++;
    if (event->kind == KIND_LOST)
        profile->lost += event_amount(event, "count");
    if (event->kind == KIND_GAP)
        add_gap(profile, event);
    if (event->kind >= KIND_GAP)
        return NULL;
    profile->first_ns = profile->events++ ? MIN(profile->first_ns, event->time_ns) : event->time_ns;
    profile->last_ns = MAX(profile->last_ns, event_end_ns(event));
    if (event->kind < TT_KIND_EXEC || event->kind == KIND_FINDING ||
        pools_add(&profile->pools, event))
        return NULL;
    return add_operation(profile, event);
}

void profile_finish(struct profile *profile)
{
    tally_finish(profile->tally);
    if (profile->details)
        tally_finish(profile->details);
    if (!profile->scale_count)
        return;
    const double scale = profile->scale_sum / profile->scale_count;
    tally_scale(profile->tally, scale);
    profile->work.flops *= scale;
    if (profile->details)
        tally_scale(profile->details, scale);
}

uint64_t profile_compilations(const struct profile *profile)
{
    return profile->by_kind[TT_KIND_COMPILE] + profile->by_kind[TT_KIND_CREATE];
}
