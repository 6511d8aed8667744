/* A launch that waits for its device time outlives the strings that it was given. */
#include "stages/pipeline.h"

#include "output/json_lines.h"

#include <unit.h>

struct printer {
    struct sink sink;
    GString *out;
};

static void print_event(struct sink *sink, const struct event *event)
{
    json_append_event(((struct printer *)sink)->out, event);
}

TEST(a_waiting_launch_owns_its_strings)
{
    char texts[][8] = {"plugin", "saxpy", "gpu:0", "f32", "gpu:1", "impl", "tiled", "attn"};
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(Event) span = event_new();
    g_autoptr(Event) launch = event_new();
    g_auto(Selection) selection;
    struct printer printer = {{.event = print_event}, out};

    selection_init(&selection);
    g_ptr_array_add(selection.globs, g_strdup("saxpy"));
    g_ptr_array_add(selection.globs, g_strdup("attn"));
    span->id = 7;
    span->kind = launch->kind = TT_KIND_EXEC;
    span->components = launch->components = TT_KERNEL;
    span->runtime = launch->runtime = texts[0];
    event_add_text(span, "node", texts[7]);
    launch->enclosing = span;
    launch->name = texts[1];
    launch->engine = texts[2];
    event_add_tensor(launch, TENSOR_IN, texts[3])->device = texts[4];
    event_add_text(launch, texts[5], texts[6]);
    event_add_int(launch, "launch_id", 1);

    g_autoptr(Pipeline) pipeline = pipeline_new(&printer.sink, &selection, 0, EVENTS_LIVE);
    stage_end(pipeline->first, launch);
    assert_int_equal(out->len, 0);
    memset(texts, 0, sizeof texts);
    launch->kind = KIND_DEVICE_TIME;
    launch->duration_ns = 5;
    event_add_int(launch, "launch_id", 1);
    stage_end(pipeline->first, launch);
    assert_string_equal(
        out->str,
        "{\"time_ns\":0,\"pid\":0,\"tid\":0,\"runtime\":\"plugin\",\"kind\":\"exec\","
        "\"level\":\"info\",\"component\":\"kernel\",\"name\":\"saxpy\",\"id\":0,\"parent_id\":7,"
        "\"depth\":1,\"engine\":\"gpu:0\",\"tensors\":[{\"role\":\"in\",\"dtype\":\"f32\","
        "\"shape\":null,\"device\":\"gpu:1\"}],"
        "\"attributes\":{\"impl\":\"tiled\",\"launch_id\":1,\"device_ns\":5}}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_waiting_launch_owns_its_strings)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
