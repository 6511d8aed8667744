#include "event/window.h"

/* The spans around a hidden event may still be shown. Keep its time out of their self time, and
 * keep --find from blaming them for what it did. */
static void hide(const struct selection *selection, struct event *event)
{
    const bool selected = selection_admit(selection, event);

    for (struct event *span = event->enclosing; span; span = span->enclosing) {
        span->found_inside = FIND_BOTH;
        if (selected && span->id == event->parent_id)
            span->hidden_ns += event->duration_ns;
    }
}

bool window_admit(const struct window *window, const struct selection *selection,
                  struct event *event)
{
    const uint64_t end_ns = event_end_ns(event);

    if (event->spans_windows || (event->lasts_beside_samples && selection->sample_hz))
        return true;
    if (event->time_ns < window->since_ns || end_ns < window->from_ns ||
        end_ns > window->until_ns) {
        hide(selection, event);
        return false;
    }
    if (event->hidden_ns)
        event_add_int(event, LEAD_IN_KEY, (int64_t)event->hidden_ns)->lengthy = true;
    if (end_ns < window->sample_until_ns)
        event_add_int(event, STANDS_FOR_KEY, window->weight);
    return true;
}

void window_describe_gap(const struct window *window, struct event *event)
{
    event->kind = KIND_GAP;
    event->name = WINDOW_GAP_NAME;
    event->timed = true;
    event->time_ns = window->gap_ns;
    event->duration_ns = window->from_ns - window->gap_ns;
    if (window->scale)
        event_add_float(event, SCALE_KEY, window->scale);
}
