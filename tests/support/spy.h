/* A last stage that asserts the contract of event/stage.h, and logs its calls as words:
 *
 *   (a      span a begins          @50        a watermark
 *   a       event a ends           reset:7    of pid 7
 *   a<b     inside span b          lost, gap, found:a, step:a
 *   a?      unfinished */
#pragma once

#include "event/stage.h"
#include "output/json_lines.h"

#include <unit.h>

#define SPY_PID 7

struct spy {
    struct stage stage;
    GString *log;
    GString *json;             /* of the events that ended since the log was last checked */
    GHashTable *begun, *ended; /* by id */
    GHashTable *reset_ns;      /* by pid */
    uint64_t watermark_ns;
    bool is_replay; /* so a span may be announced again */
};

static inline bool spy_has(GHashTable *ids, const struct event *event)
{
    return g_hash_table_contains(ids, GSIZE_TO_POINTER(event->id));
}

static inline void spy_check_enclosing(const struct spy *spy, const struct event *event)
{
    for (const struct event *span = event->enclosing; span; span = span->enclosing) {
        if (span->kind == TT_KIND_REALIZATION) {
            assert_true(spy_has(spy->ended, span));
            continue;
        }
        assert_true(spy_has(spy->begun, span));
        assert_true(!spy_has(spy->ended, span) || event_attribute(event, LAUNCH_ID_KEY));
    }
}

static inline void spy_begin(struct stage *stage, struct event *span)
{
    struct spy *spy = (struct spy *)stage;

    spy_check_enclosing(spy, span);
    assert_false(spy_has(spy->ended, span));
    assert_true(g_hash_table_add(spy->begun, GSIZE_TO_POINTER(span->id)) || spy->is_replay);
    g_string_append_printf(spy->log, " (%s", span->name);
}

static inline uint64_t spy_reset_ns(const struct spy *spy, uint32_t pid)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(spy->reset_ns, GUINT_TO_POINTER(pid)));
}

static inline void spy_end(struct stage *stage, struct event *event)
{
    struct spy *spy = (struct spy *)stage;

    if (event->kind > KIND_FINDING) {
        g_string_append(spy->log, event->kind == KIND_LOST ? " lost" : " gap");
        return;
    }
    spy_check_enclosing(spy, event);
    assert_true(g_hash_table_add(spy->ended, GSIZE_TO_POINTER(event->id)));
    /* A finding has the time at which its operation began, and a step may be known late. */
    if (event->kind != KIND_FINDING && event->kind != KIND_STEP) {
        assert_true(event_end_ns(event) >= spy->watermark_ns);
        assert_true(event_end_ns(event) >= spy_reset_ns(spy, 0));
        assert_true(event_end_ns(event) >= spy_reset_ns(spy, event->pid));
    }
    g_string_append_printf(spy->log, " %s%s%s",
                           event->kind == KIND_FINDING ? "found:"
                           : event->kind == KIND_STEP  ? "step:"
                                                       : "",
                           event->name, event->status == STATUS_UNFINISHED ? "?" : "");
    if (event->enclosing)
        g_string_append_printf(spy->log, "<%s", event->enclosing->name);
    json_append_event(spy->json, event);
}

static inline void spy_watermark(struct stage *stage, uint64_t time_ns)
{
    struct spy *spy = (struct spy *)stage;

    assert_true(time_ns >= spy->watermark_ns);
    spy->watermark_ns = time_ns;
    g_string_append_printf(spy->log, " @%" G_GUINT64_FORMAT, time_ns);
}

static inline void spy_reset(struct stage *stage, uint32_t pid, uint64_t time_ns)
{
    struct spy *spy = (struct spy *)stage;

    g_hash_table_insert(spy->reset_ns, GUINT_TO_POINTER(pid), GSIZE_TO_POINTER(time_ns));
    g_string_append_printf(spy->log, " reset:%u", pid);
}

static inline struct spy spy_new(void)
{
    return (struct spy){
        {.begin = spy_begin, .end = spy_end, .watermark = spy_watermark, .reset = spy_reset},
        g_string_new(NULL),
        g_string_new(NULL),
        g_hash_table_new(NULL, NULL),
        g_hash_table_new(NULL, NULL),
        .reset_ns = g_hash_table_new(NULL, NULL)};
}

static inline void spy_clear(struct spy *spy)
{
    g_string_free(spy->log, true);
    g_string_free(spy->json, true);
    g_hash_table_unref(spy->begun);
    g_hash_table_unref(spy->ended);
    g_hash_table_unref(spy->reset_ns);
}

typedef struct spy Spy;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Spy, spy_clear)

/* The calls since the last check. */
#define assert_calls(spy, expected) \
    do { \
        assert_string_equal((spy)->log->str + ((spy)->log->len > 0), expected); \
        g_string_truncate((spy)->log, 0); \
        g_string_truncate((spy)->json, 0); \
    } while (0)

/* Some event since the last assert_calls() has this in its JSON. */
#define assert_json_has(spy, part) \
    assert_string_equal(strstr((spy)->json->str, part) ? (part) : (spy)->json->str, part)

/* Makes the event an operation, and leaves its place and times alone. */
static inline struct event *as_operation(struct event *event, const char *name)
{
    event->kind = TT_KIND_EXEC;
    event->components = TT_MATMUL;
    event->runtime = "rt";
    event->engine = "cpu";
    event->name = name;
    return event;
}

/* Resets the event to a new operation of SPY_PID's main thread. */
static inline struct event *operation(struct event *event, const char *name, uint64_t start_ns,
                                      uint64_t end_ns)
{
    event_reset(event);
    event->id = event_next_id();
    event->pid = event->tid = SPY_PID;
    event->timed = true;
    event->time_ns = start_ns;
    event->duration_ns = end_ns - start_ns;
    return as_operation(event, name);
}
