/* A capture gives the stages its events in the order of the contract. */
#include "capture/replay.h"

#include "capture/recorder.h"

#include <spy.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_NESTING 6

static enum flow keep_flowing(G_GNUC_UNUSED struct sink *sink)
{
    return FLOW_OPEN;
}

static bool end_well(G_GNUC_UNUSED struct sink *sink, G_GNUC_UNUSED GError **error)
{
    return true;
}

/* Two threads of random nests. Each name is new, so that they fill several frames. */
static void record_nests(struct sink *recorder, const struct selection *selection, struct spy *live)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
    struct delivery delivery = delivery_to(recorder, selection, 0);
    struct event *innermost[2] = {0};
    unsigned depths[2] = {0};

    for (uint64_t now_ns = 1; now_ns < 40000; now_ns++) {
        const int thread = g_rand_boolean(random);
        struct event *event = innermost[thread];
        if (depths[thread] == MAX_NESTING || (event && g_rand_boolean(random))) {
            innermost[thread] = event->enclosing;
            depths[thread]--;
            event->duration_ns = now_ns - event->time_ns;
            stage_end(&delivery.stage, event);
            stage_begin_enclosing(&live->stage, event);
            stage_end(&live->stage, event);
            continue;
        }
        g_autofree char *name = g_strdup_printf("%0100u", events->len);
        g_ptr_array_add(events, event = operation(event_new(), name, now_ns, now_ns));
        event_own_strings(event);
        event->tid += thread;
        event->enclosing = innermost[thread];
        innermost[thread] = event;
        depths[thread]++;
    }
}

TEST(a_replay_gives_the_recorded_events_and_announces_their_spans)
{
    const int fd = memfd_create("capture", 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_auto(Spy) live = spy_new();
    g_auto(Spy) played = spy_new();
    g_auto(Selection) selection;

    selection_init(&selection);
    struct sink *recorder = recorder_new(stream_open(path, NULL), &selection);
    recorder->begin(recorder, &(struct trace_origin){.host = "", .command = ""});
    record_nests(recorder, &selection, &live);
    assert_true(recorder->end(recorder, NULL));
    recorder->free(recorder);

    struct sink sink = {.begin = sink_ignore_origin, .flush = keep_flowing, .end = end_well};
    struct pipeline pipeline = {&played.stage, .delivery.sink = &sink};
    g_autoptr(Replay) replay = replay_open((const char *[]){path, NULL}, NULL);
    played.is_replay = true;
    assert_int_equal(replay_run(replay, &(struct replay_options){0}, &pipeline), 0);
    assert_int_equal(g_hash_table_size(played.ended), g_hash_table_size(live.ended));
    assert_int_equal(g_hash_table_size(played.begun), g_hash_table_size(live.begun));
    assert_true(played.watermark_ns > 0);
    assert_true(g_str_has_suffix(played.log->str, " reset:0"));
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replay_gives_the_recorded_events_and_announces_their_spans),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
