#include "capture/replay.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "capture/capture.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define EVENTS_PER_FLUSH 4096
#define PROGRESS_NS (250 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

struct player {
    struct capture *capture;
    struct adjustment adjustment;
    struct event *event; /* the next one */
};

struct replay {
    struct player *players;
    unsigned count;
    struct trace_origin origin;
    char *hosts;
    uint64_t events;
    uint64_t progress_due_ns;
    bool progress_shown;
};

static const struct capture_facts *facts_of(const struct replay *replay, unsigned index)
{
    return capture_facts(replay->players[index].capture);
}

static void align_clocks(struct replay *replay)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();

    for (unsigned i = 0; i < replay->count; i++) {
        const struct trace_origin *origin = &facts_of(replay, i)->origin;
        if (!i || origin->wall_ns < replay->origin.wall_ns)
            replay->origin = *origin;
        if (!g_ptr_array_find_with_equal_func(hosts, origin->host, g_str_equal, NULL))
            g_ptr_array_add(hosts, (char *)origin->host);
    }
    for (unsigned i = 0; i < replay->count; i++) {
        const struct trace_origin *origin = &facts_of(replay, i)->origin;
        replay->players[i].adjustment =
            (struct adjustment){.shift_ns = origin->wall_ns - origin->monotonic_ns -
                                            (replay->origin.wall_ns - replay->origin.monotonic_ns),
                                .id_factor = replay->count,
                                .id_offset = i,
                                .name_host = hosts->len > 1};
    }
    replay->origin.captures = replay->count;
    g_ptr_array_add(hosts, NULL);
    replay->origin.host = replay->hosts = g_strjoinv(",", (char **)hosts->pdata);
}

static bool is_same(const struct capture_facts *one, const struct capture_facts *other)
{
    return (one->file->device == other->file->device && one->file->inode == other->file->inode) ||
           (one->recorded && other->recorded && one->origin.wall_ns == other->origin.wall_ns &&
            one->origin.monotonic_ns == other->origin.monotonic_ns &&
            g_str_equal(one->origin.host, other->origin.host));
}

static bool check_distinct(const struct replay *replay, GError **error)
{
    for (unsigned i = 0; i < replay->count; i++)
        for (unsigned j = 0; j < i; j++)
            if (is_same(facts_of(replay, j), facts_of(replay, i)))
                return fail(error, "%s and %s are the same capture; give it once",
                            facts_of(replay, j)->file->name, facts_of(replay, i)->file->name);
    return true;
}

struct replay *replay_open(const char *const *paths, GError **error)
{
    g_autoptr(Replay) replay = g_new0(struct replay, 1);

    raise_descriptor_limit();
    replay->players = g_new0(struct player, g_strv_length((char **)paths));
    for (; *paths; paths++, replay->count++)
        if (!(replay->players[replay->count].capture = capture_open(*paths, error)))
            return NULL;
    if (!check_distinct(replay, error))
        return NULL;
    align_clocks(replay);
    return g_steal_pointer(&replay);
}

void replay_free(struct replay *replay)
{
    for (unsigned i = 0; i < replay->count; i++)
        capture_close(replay->players[i].capture);
    g_free(replay->players);
    g_free(replay->hosts);
    g_free(replay);
}

uint64_t replay_kinds(const struct replay *replay)
{
    uint64_t kinds = 0;

    for (unsigned i = 0; i < replay->count; i++)
        kinds |= facts_of(replay, i)->kinds;
    /* Steps are found again from the operations. */
    return kinds & KIND_BIT(TT_KIND_EXEC) ? kinds | KIND_BIT(KIND_STEP) : kinds;
}

static void show_progress(struct replay *replay, uint64_t events)
{
    uint64_t done = 0, size = 0;

    if (monotonic_ns() < replay->progress_due_ns)
        return;
    for (unsigned i = 0; i < replay->count; i++) {
        done += facts_of(replay, i)->file->offset;
        size += facts_of(replay, i)->file->size;
    }
    fprintf(stderr, ERASE_LINE "tensortrace: read %" PRIu64 " events", events);
    if (size >= done)
        fprintf(stderr, ", %.0f%%", 100 * (double)done / (double)size);
    replay->progress_due_ns = monotonic_ns() + PROGRESS_NS;
    replay->progress_shown = true;
}

static int by_end(const void *first, const void *second, G_GNUC_UNUSED void *unused)
{
    const struct player *a = first, *b = second;
    const uint64_t a_ns = event_end_ns(a->event), b_ns = event_end_ns(b->event);

    return a_ns != b_ns ? (a_ns > b_ns) - (a_ns < b_ns) : (a > b) - (a < b);
}

static bool is_wanted(const struct replay *replay, const struct replay_options *options,
                      const struct event *event)
{
    const GArray *pids = options->pids;

    if (options->duration_ns &&
        event->time_ns >= replay->origin.monotonic_ns + options->duration_ns)
        return false;
    for (unsigned i = 0; pids && i < pids->len; i++)
        if ((uint32_t)g_array_index(pids, pid_t, i) == event->pid)
            return true;
    return !pids || !pids->len || !event->pid;
}

/* Merges some of the captures. False if the sink takes no more. */
static bool play(struct replay *replay, struct player *players, unsigned count,
                 const struct replay_options *options, struct pipeline *pipeline)
{
    g_autoptr(GSequence) queue = g_sequence_new(NULL);
    const bool announces = stage_wants_begins(pipeline->first);
    uint64_t watermark_ns = 0;
    const bool progress = options->progress && isatty(STDERR_FILENO);
    struct sink *sink = pipeline->delivery.sink;

    for (struct player *player = players; player < players + count; player++) {
        player->adjustment.sink = sink;
        if ((player->event = capture_next(player->capture, &player->adjustment)))
            g_sequence_insert_sorted(queue, player, by_end, NULL);
    }
    while (!g_sequence_is_empty(queue)) {
        const uint64_t events = ++replay->events;
        GSequenceIter *first = g_sequence_get_begin_iter(queue);
        struct player *player = g_sequence_get(first);
        watermark_ns = MAX(watermark_ns, event_end_ns(player->event));
        if (is_wanted(replay, options, player->event)) {
            if (announces)
                stage_begin_enclosing(pipeline->first, player->event);
            stage_end(pipeline->first, player->event);
        }
        if (events % EVENTS_PER_FLUSH == 0 && count == replay->count)
            stage_watermark(pipeline->first, watermark_ns);
        if (delivery_is_complete(&pipeline->delivery) ||
            (events % EVENTS_PER_FLUSH == 0 && sink->flush(sink) != FLOW_OPEN))
            return false;
        if (events % EVENTS_PER_FLUSH == 0 && progress)
            show_progress(replay, events);
        if (!(player->event = capture_next(player->capture, &player->adjustment)))
            g_sequence_remove(first);
        else if (count > 1)
            g_sequence_sort_changed(first, by_end, NULL);
    }
    return true;
}

int replay_run(struct replay *replay, const struct replay_options *options,
               struct pipeline *pipeline)
{
    g_autoptr(GError) error = NULL;
    struct sink *sink = pipeline->delivery.sink;

    replay->progress_due_ns = monotonic_ns() + PROGRESS_NS;
    sink->begin(sink, &replay->origin);
    const unsigned at_once = options->one_by_one ? 1 : replay->count;
    bool goes_on = true;
    for (unsigned i = 0; goes_on && i < replay->count; i += at_once) {
        goes_on = play(replay, replay->players + i, at_once, options, pipeline);
        stage_reset(pipeline->first, 0, UINT64_MAX);
    }
    if (replay->progress_shown)
        fputs(ERASE_LINE, stderr);

    int status = sink->end(sink, &error) ? EXIT_OK : report_failure(error);
    for (unsigned i = 0; i < replay->count; i++) {
        g_clear_error(&error);
        if (!capture_check(replay->players[i].capture, &error))
            status = report_failure(error);
    }
    return status;
}
