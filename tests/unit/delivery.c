/* The last stage: what a sink hears of the calls that reach it. */
#include "event/delivery.h"

#include <spy.h>

/* Shows the spy each event with only its nearest shown span around it, as a sink knows it. */
struct spy_sink {
    struct sink sink;
    struct spy *spy;
};

static struct event as_shown(const struct event *event, struct event *parent)
{
    struct event shown = *event;

    while (shown.enclosing && shown.enclosing->id != event->parent_id)
        shown.enclosing = shown.enclosing->enclosing;
    assert_int_equal(shown.enclosing ? shown.enclosing->id : 0, event->parent_id);
    if (shown.enclosing) {
        *parent = *shown.enclosing;
        parent->enclosing = NULL;
        shown.enclosing = parent;
    }
    return shown;
}

static void span_begins(struct sink *sink, const struct event *span)
{
    struct event parent, shown = as_shown(span, &parent);

    spy_begin(&((struct spy_sink *)sink)->spy->stage, &shown);
}

static void event_ends(struct sink *sink, const struct event *event)
{
    struct event parent, shown = as_shown(event, &parent);

    spy_end(&((struct spy_sink *)sink)->spy->stage, &shown);
}

/* Sends a around b around c, and then a loss of 5 events. */
static void deliver_nest(const struct selection *selection, uint64_t limit, const char *expected,
                         uint64_t shown, uint64_t lost)
{
    g_auto(Spy) spy = spy_new();
    g_autoptr(Event) a = operation(event_new(), "a", 10, 90);
    g_autoptr(Event) b = operation(event_new(), "b", 20, 80);
    g_autoptr(Event) c = operation(event_new(), "c", 30, 40);
    struct spy_sink sink = {{.span_begins = span_begins, .event = event_ends}, &spy};
    struct delivery delivery = delivery_to(&sink.sink, selection, limit);

    c->enclosing = b;
    b->enclosing = a;
    stage_begin_enclosing(&delivery.stage, c);
    stage_end(&delivery.stage, c);
    stage_watermark(&delivery.stage, 50);
    stage_end(&delivery.stage, b);
    stage_end(&delivery.stage, a);
    operation(c, "", 95, 95)->kind = KIND_LOST;
    event_add_int(c, COUNT_KEY, 5);
    stage_end(&delivery.stage, c);
    stage_reset(&delivery.stage, 0, 100);
    assert_calls(&spy, expected);
    assert_int_equal(delivery.shown, shown);
    assert_int_equal(delivery.lost, lost);
}

TEST(spans_begin_from_the_outside_and_end_from_the_inside)
{
    g_auto(Selection) selection;

    selection_init(&selection);
    deliver_nest(&selection, 0, "(a (b c<b b<a a lost", 3, 5);
    deliver_nest(&selection, 2, "(a (b c<b b<a", 2, 0);
}

TEST(a_span_that_is_not_selected_neither_begins_nor_is_a_parent)
{
    g_auto(Selection) selection;

    selection_init(&selection);
    selection.levels = 1;
    deliver_nest(&selection, 0, "(a a lost", 1, 5);
    selection.levels = 0;
    g_ptr_array_add(selection.globs, g_strdup("[ac]"));
    deliver_nest(&selection, 0, "(a c<a a lost", 2, 5);
    selection.only_findings = true;
    deliver_nest(&selection, 0, "lost", 0, 5);
}

TEST(a_span_may_begin_and_prove_too_short)
{
    g_auto(Selection) selection;

    selection_init(&selection);
    selection.filter.min_ns = 70;
    deliver_nest(&selection, 0, "(a (b a lost", 1, 5);
}

TEST(spans_are_announced_only_to_a_sink_that_asks)
{
    struct sink asks = {.span_begins = span_begins}, does_not = {0};
    const struct delivery one = delivery_to(&asks, NULL, 0),
                          other = delivery_to(&does_not, NULL, 0);

    assert_true(stage_wants_begins(&one.stage));
    assert_false(stage_wants_begins(&other.stage));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_begin_from_the_outside_and_end_from_the_inside),
        cmocka_unit_test(a_span_that_is_not_selected_neither_begins_nor_is_a_parent),
        cmocka_unit_test(a_span_may_begin_and_prove_too_short),
        cmocka_unit_test(spans_are_announced_only_to_a_sink_that_asks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
