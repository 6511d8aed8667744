#include "event/launches.h"

#include "base/clock.h"

#define PATIENCE_NS (30 * NS_PER_SECOND)
#define MAX_WAITING 16384 /* of each half */

/* One half of a pair: a launch, or else a time. */
struct half {
    struct device_time time; /* of a launch, only the pid, the id and when it was sent */
    struct event *launch;
    GList link;
};

struct launches {
    struct delivery *delivery;
    GHashTable *halves;
    GQueue held, early; /* launches and times, oldest first */
};

static unsigned half_hash(const void *half)
{
    const struct device_time *time = half;

    return time->pid ^ g_int64_hash(&time->launch_id);
}

static gboolean half_equal(const void *first, const void *second)
{
    const struct device_time *one = first, *other = second;

    return one->pid == other->pid && one->launch_id == other->launch_id;
}

static void half_free(void *half)
{
    for (struct event *event = ((struct half *)half)->launch, *next; event; event = next) {
        next = event->enclosing;
        event_free(event);
    }
    g_free(half);
}

struct launches *launches_new(struct delivery *delivery)
{
    struct launches *launches = g_new0(struct launches, 1);

    launches->delivery = delivery;
    launches->halves = g_hash_table_new_full(half_hash, half_equal, half_free, NULL);
    return launches;
}

void launches_free(struct launches *launches)
{
    g_hash_table_unref(launches->halves);
    g_free(launches);
}

static void add_time(struct event *launch, const struct device_time *time)
{
    if (!time) {
        event_add_text(launch, "device_time", "missing");
        return;
    }
    event_add_int(launch, "device_ns", (int64_t)time->duration_ns);
    if (time->start_ns)
        event_add_int(launch, "device_start_ns", (int64_t)time->start_ns)->lengthy = true;
}

/* Stops waiting for the other half. */
static void settle(struct launches *launches, struct half *half, const struct device_time *time)
{
    g_queue_unlink(half->launch ? &launches->held : &launches->early, &half->link);
    if (half->launch) {
        add_time(half->launch, time);
        delivery_offer(launches->delivery, half->launch);
    }
    g_hash_table_remove(launches->halves, half);
}

static void add_half(struct launches *launches, const struct device_time *time,
                     struct event *launch)
{
    GQueue *queue = launch ? &launches->held : &launches->early;
    struct half *half = g_new(struct half, 1);

    if (queue->length == MAX_WAITING)
        settle(launches, queue->head->data, NULL);
    *half = (struct half){*time, launch, {.data = half}};
    g_queue_push_tail_link(queue, &half->link);
    g_hash_table_add(launches->halves, half);
}

/* Before a launch's time comes, the spans around it may end and its library may be unloaded. */
static struct event *take_over(struct event *event)
{
    struct event *launch = event_new();
    const struct event empty = *launch;

    *launch = *event;
    *event = empty;
    event_own_strings(launch);
    for (struct event *inner = launch; inner->enclosing; inner = inner->enclosing) {
        struct event *outer = inner->enclosing->enclosing;
        inner->enclosing = event_outline(inner->enclosing);
        inner->enclosing->enclosing = outer;
    }
    return launch;
}

bool launches_hold(struct launches *launches, struct event *event)
{
    const struct attribute *id = event_attribute(event, "launch_id");

    if (!id || id->type != ATTRIBUTE_INT || event->status != STATUS_OK)
        return false;
    const struct device_time key = {.pid = event->pid,
                                    .launch_id = id->integer,
                                    .sent_ns = event->time_ns + event->duration_ns};
    struct half *other = g_hash_table_lookup(launches->halves, &key);
    /* A time from before the launch began is that of an earlier one, which was not selected. */
    const bool joined = other && !other->launch && other->time.sent_ns >= event->time_ns;

    if (joined)
        add_time(event, &other->time);
    if (other)
        settle(launches, other, NULL);
    if (!joined)
        add_half(launches, &key, take_over(event));
    return !joined;
}

void launches_complete(struct launches *launches, const struct device_time *time)
{
    struct half *other = g_hash_table_lookup(launches->halves, time);
    const bool joined = other && other->launch;

    if (other)
        settle(launches, other, time);
    if (!joined)
        add_half(launches, time, NULL);
}

static void expire(struct launches *launches, const GQueue *queue, uint64_t now_ns)
{
    while (queue->head && ((struct half *)queue->head->data)->time.sent_ns + PATIENCE_NS < now_ns)
        settle(launches, queue->head->data, NULL);
}

void launches_expire(struct launches *launches, uint64_t now_ns)
{
    expire(launches, &launches->held, now_ns);
    expire(launches, &launches->early, now_ns);
}

void launches_end_process(struct launches *launches, uint32_t pid, uint64_t time_ns)
{
    for (GList *link = launches->held.head, *next; link; link = next) {
        struct half *half = link->data;
        next = link->next;
        if (!pid || (half->time.pid == pid && half->time.sent_ns <= time_ns))
            settle(launches, half, NULL);
    }
}
