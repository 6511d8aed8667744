/* Whatever the recorder writes is within the limits of the reader, however well it compresses. */
#include "capture/capture.h"
#include "capture/recorder.h"

#include <sys/mman.h>
#include <unistd.h>
#include <unit.h>

static void record_and_count(size_t name_size, unsigned count)
{
    const int fd = memfd_create("capture", 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *name = g_strnfill(name_size, 'x');
    g_autoptr(Event) event = event_new();
    g_auto(Selection) selection;
    unsigned read = 0;

    selection_init(&selection);
    struct sink *sink = recorder_new(stream_open(path, NULL), &selection);
    sink->begin(sink, &(struct trace_origin){.host = "", .command = ""});
    event->name = name;
    for (unsigned i = 0; i < count; i++)
        sink->event(sink, event);
    assert_true(sink->end(sink, NULL));

    struct capture *capture = capture_open(path, NULL);
    for (const struct event *each;
         (each = capture_next(capture, &(struct adjustment){.sink = sink}));)
        read += each->kind == event->kind;
    assert_true(capture_check(capture, NULL));
    assert_int_equal(read, count);
    capture_close(capture);
    sink->free(sink);
    close(fd);
}

TEST(a_large_event_again_and_again)
{
    record_and_count(500000, 600);
}

TEST(events_larger_than_a_frame)
{
    record_and_count(5000000, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_large_event_again_and_again),
                                       cmocka_unit_test(events_larger_than_a_frame)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
