/* The stage that joins kernel launches to the times that their devices measured. Either may come
 * first, from any thread of the process. A launch is passed on with its time marked as missing when
 * its process or the trace ends, after 30 seconds, or when too many are waiting. */
#include "base/clock.h"
#include "stages/pipeline.h"

#define TIMEOUT_NS (30 * NS_PER_SECOND)
#define MAX_WAITING 16384 /* launches, and likewise times */

struct device_time {
    uint32_t pid;
    int64_t launch_id;
    uint64_t start_ns; /* 0 if unknown */
    uint64_t duration_ns;
    uint64_t sent_ns;
};

/* A launch that waits for its device time, or a device time that waits for its launch. */
struct half {
    struct device_time time; /* of a launch, only the pid, the id and when it was sent */
    struct event *launch;
    GList link;
};

struct launches {
    struct stage stage;
    GHashTable *halves;
    GQueue held, early;    /* launches and times, oldest first */
    uint64_t watermark_ns; /* the latest that was passed on */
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

static void add_time(struct event *launch, const struct device_time *time)
{
    if (!time) {
        event_add_text(launch, DEVICE_TIME_KEY, "missing");
        return;
    }
    event_add_int(launch, DEVICE_NS_KEY, (int64_t)time->duration_ns);
    if (time->start_ns)
        event_add_int(launch, DEVICE_START_KEY, (int64_t)time->start_ns)->lengthy = true;
}

/* Stops waiting for the other half. A launch is passed on with `time`, which is NULL if it is
 * missing. */
static void stop_waiting(struct launches *launches, struct half *half,
                         const struct device_time *time)
{
    g_queue_unlink(half->launch ? &launches->held : &launches->early, &half->link);
    if (half->launch) {
        add_time(half->launch, time);
        stage_end(launches->stage.next, half->launch);
    }
    g_hash_table_remove(launches->halves, half);
}

static void add_half(struct launches *launches, const struct device_time *time,
                     struct event *launch)
{
    GQueue *queue = launch ? &launches->held : &launches->early;
    struct half *half = g_new(struct half, 1);

    if (queue->length == MAX_WAITING)
        stop_waiting(launches, queue->head->data, NULL);
    *half = (struct half){*time, launch, {.data = half}};
    g_queue_push_tail_link(queue, &half->link);
    g_hash_table_add(launches->halves, half);
}

/* Moves the event into a new one that owns its strings and outlines of its enclosing spans. Before
 * the device time comes, those spans may end and the library may be unloaded. */
static struct event *take_over(struct event *event)
{
    struct event *launch = event_take(event);

    for (struct event *inner = launch; inner->enclosing; inner = inner->enclosing) {
        struct event *outer = inner->enclosing->enclosing;
        inner->enclosing = event_outline(inner->enclosing);
        inner->enclosing->enclosing = outer;
    }
    return launch;
}

/* True if the event must wait. Its contents have then been moved out, and it is empty. */
static bool hold(struct launches *launches, struct event *event)
{
    const struct attribute *id = event_attribute(event, LAUNCH_ID_KEY);

    if (!id || id->type != ATTRIBUTE_INT || event->status != STATUS_OK)
        return false;
    const struct device_time key = {.pid = event->pid,
                                    .launch_id = id->integer,
                                    .sent_ns = event->time_ns + event->duration_ns};
    struct half *other = g_hash_table_lookup(launches->halves, &key);
    /* A time sent before this launch began belongs to an earlier launch with the same id. */
    const bool joined = other && !other->launch && other->time.sent_ns >= event->time_ns;

    if (joined)
        add_time(event, &other->time);
    if (other)
        stop_waiting(launches, other, NULL);
    if (!joined)
        add_half(launches, &key, take_over(event));
    return !joined;
}

static void complete(struct launches *launches, const struct device_time *time)
{
    struct half *other = g_hash_table_lookup(launches->halves, time);
    const bool joined = other && other->launch;

    if (other)
        stop_waiting(launches, other, time);
    if (!joined)
        add_half(launches, time, NULL);
}

static void expire(struct launches *launches, const GQueue *queue, uint64_t now_ns)
{
    while (queue->head && ((struct half *)queue->head->data)->time.sent_ns + TIMEOUT_NS < now_ns)
        stop_waiting(launches, queue->head->data, NULL);
}

static void end(struct stage *stage, struct event *event)
{
    struct launches *launches = (struct launches *)stage;
    const bool is_step = event->kind >= TT_KIND_LOAD && event->kind <= TT_KIND_REALIZATION;

    if (event->kind == KIND_DEVICE_TIME)
        complete(launches, &(struct device_time){event->pid, event_int(event, LAUNCH_ID_KEY, 0),
                                                 event_int(event, DEVICE_START_KEY, 0),
                                                 event->duration_ns, event->time_ns});
    else if (is_step || event->kind >= KIND_FINDING || !hold(launches, event))
        stage_end(stage->next, event);
}

/* The watermark is held back to the oldest launch that is still waiting. */
static void watermark(struct stage *stage, uint64_t time_ns)
{
    struct launches *launches = (struct launches *)stage;

    expire(launches, &launches->held, time_ns);
    expire(launches, &launches->early, time_ns);
    for (const GList *link = launches->held.head; link; link = link->next)
        time_ns = MIN(time_ns, ((const struct half *)link->data)->time.sent_ns);
    launches->watermark_ns = MAX(launches->watermark_ns, time_ns);
    stage_watermark(stage->next, launches->watermark_ns);
}

static void end_process(struct launches *launches, const GQueue *queue, uint32_t pid,
                        uint64_t time_ns)
{
    for (GList *link = queue->head, *next; link; link = next) {
        struct half *half = link->data;
        next = link->next;
        if (!pid || (half->time.pid == pid && half->time.sent_ns <= time_ns))
            stop_waiting(launches, half, NULL);
    }
}

static void reset(struct stage *stage, uint32_t pid, uint64_t time_ns)
{
    struct launches *launches = (struct launches *)stage;

    end_process(launches, &launches->held, pid, time_ns);
    end_process(launches, &launches->early, pid, time_ns);
    stage_reset(stage->next, pid, time_ns);
}

static void launches_free(struct stage *stage)
{
    g_hash_table_unref(((struct launches *)stage)->halves);
    g_free(stage);
}

static struct stage *new_stage(G_GNUC_UNUSED const struct delivery *delivery)
{
    struct launches *launches = g_new(struct launches, 1);

    *launches = (struct launches){
        {.end = end, .watermark = watermark, .reset = reset, .free = launches_free},
        .halves = g_hash_table_new_full(half_hash, half_equal, half_free, NULL)};
    return &launches->stage;
}

const struct stage_type launches_stage = {.new_stage = new_stage, .is_recorded = true};
