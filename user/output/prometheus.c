#include "output/prometheus.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>

/* Bounds are powers of two of nanoseconds, at which the histogram is exact: 1 µs to 69 s. */
#define FIRST_BOUND 10
#define LAST_BOUND 36

#define MAX_METRIC_POOLS 64

/* These have a series only once there has been such an event. */
#define RARE_KINDS (SAMPLED_KINDS | KIND_BIT(KIND_STEP))

static void append_family(GString *out, const char *name, const char *type, const char *help)
{
    g_string_append_printf(out, "# HELP tensortrace_%s %s\n# TYPE tensortrace_%s %s\n", name, help,
                           name, type);
}

static void append_sample(GString *out, const char *name, const char *labels, double value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    g_string_append_printf(out, *labels ? "tensortrace_%s{%s} %s\n" : "tensortrace_%s%s %s\n", name,
                           labels, g_ascii_formatd(digits, sizeof digits, "%.15g", value));
}

static void append_label(GString *labels, const char *name, const char *text)
{
    g_autoptr(GString) plain = g_string_new(text);
    g_autoptr(GString) value = g_string_new(NULL);

    /* Escape a literal \x, or two different names could get the same label. */
    g_string_replace(plain, "\\x", "\\x5cx", 0);
    text_append_escaped(value, plain->str);
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\"", "\\\"", 0);
    g_string_append_printf(labels, "%s%s=\"%s\"", labels->len ? "," : "", name, value->str);
}

static char *labels_of(const struct row_key *key)
{
    GString *labels = g_string_new(NULL);

    if (key->state)
        append_label(labels, "state", key->state);
    append_label(labels, "runtime", key->runtime);
    if (!key->state)
        append_label(labels, "kind", kind_names(key->kind)->json);
    append_label(labels, "component", key->component);
    append_label(labels, "operation", key->name);
    if (key->context)
        append_label(labels, context_key_names[key->context_key], key->context);
    if (key->has_rank)
        g_string_append_printf(labels, ",rank=\"%u\"", key->rank);
    return g_string_free(labels, false);
}

static double seconds(uint64_t ns)
{
    return (double)ns / NS_PER_SECOND;
}

static void append_histogram(GString *out, const struct histogram *durations, const char *labels)
{
    g_autoptr(GString) bucket = g_string_new(NULL);

    for (unsigned power = FIRST_BOUND; power <= LAST_BOUND; power++) {
        const uint64_t bound_ns = UINT64_C(1) << power;
        g_string_printf(bucket, "%s,le=\"%.12g\"", labels, seconds(bound_ns));
        append_sample(out, "operation_duration_seconds_bucket", bucket->str,
                      (double)histogram_count_up_to(durations, bound_ns));
    }
    g_string_printf(bucket, "%s,le=\"+Inf\"", labels);
    append_sample(out, "operation_duration_seconds_bucket", bucket->str, (double)durations->count);
    append_sample(out, "operation_duration_seconds_sum", labels, seconds(durations->sum_ns));
    append_sample(out, "operation_duration_seconds_count", labels, (double)durations->count);
}

enum counter { CALLS, FAILURES, SELF_TIME, DEVICE_TIME, FLOPS, BYTES, COUNTER_COUNT };

static const struct {
    const char *name, *help;
} counters[COUNTER_COUNT] = {
    [CALLS] = {"operation_calls_total", "Operations that ended."},
    [FAILURES] = {"operation_failures_total", "Operations that failed."},
    [SELF_TIME] = {"operation_self_seconds_total", "Time in operations, less those inside them."},
    [DEVICE_TIME] = {"operation_device_seconds_total", "Time that launches ran on a device."},
    [FLOPS] = {"operation_flops_total", "Floating-point operations, where shapes determine them."},
    [BYTES] = {"operation_bytes_total", "Bytes read and written, where shapes determine them."},
};

static void append_counter(GString *out, enum counter counter, const struct row *row,
                           const char *labels)
{
    const double values[COUNTER_COUNT] = {[CALLS] = (double)row->calls,
                                          [FAILURES] = (double)row->failed,
                                          [SELF_TIME] = seconds(row->published_self_ns),
                                          [DEVICE_TIME] = seconds(row->device_ns),
                                          [FLOPS] = row->flops,
                                          [BYTES] = row->bytes};

    if (counter < DEVICE_TIME || values[counter])
        append_sample(out, counters[counter].name, labels, values[counter]);
}

static void append_operations(GString *out, const struct tally *tally)
{
    g_autoptr(GArray) rows = tally_rows(tally);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);

    append_family(out, "operation_duration_seconds", "histogram", "How long operations took.");
    for (unsigned i = 0; i < rows->len; i++) {
        g_ptr_array_add(labels, labels_of(&row_at(rows, i)->key));
        if (row_at(rows, i)->durations.count)
            append_histogram(out, &row_at(rows, i)->durations, labels->pdata[i]);
    }
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        append_family(out, counters[counter].name, "counter", counters[counter].help);
        for (unsigned i = 0; i < rows->len; i++)
            append_counter(out, counter, row_at(rows, i), labels->pdata[i]);
    }
}

static void append_sampled_time(GString *out, const struct tally *tally)
{
    g_autoptr(GArray) rows = tally_rows(tally);

    append_family(out, "sampled_seconds_total", "counter",
                  "Wall time of threads, estimated from samples.");
    for (unsigned i = 0; i < rows->len; i++) {
        g_autofree char *labels = labels_of(&row_at(rows, i)->key);
        append_sample(out, "sampled_seconds_total", labels, seconds(row_at(rows, i)->self_ns));
    }
}

static void append_memory(GString *out, const GPtrArray *pools)
{
    g_autoptr(GString) labels = g_string_new(NULL);

    append_family(out, "memory_live_bytes", "gauge",
                  "Allocated since tracing began, and not freed.");
    for (unsigned i = 0; i < MIN(pools->len, MAX_METRIC_POOLS); i++) {
        const struct pool *pool = pools->pdata[i];
        g_string_printf(labels, "pid=\"%u\"", pool->pid);
        append_label(labels, "runtime", pool->runtime);
        append_label(labels, "engine", pool->engine);
        if (*pool->host)
            append_label(labels, "host", pool->host);
        append_sample(out, "memory_live_bytes", labels->str, (double)pool->live_bytes);
    }
}

void totals_append_metrics(GString *out, struct totals *totals)
{
    /* Counters must never fall, as Prometheus would take that for a restart. */
    tally_publish(totals->tally);
    if (totals->grouping.sampled)
        append_sampled_time(out, totals->tally);
    else
        append_operations(out, totals->tally);
    append_memory(out, totals->pools.all);
    append_family(out, "events_total", "counter", "Selected events that arrived.");
    for (unsigned kind = 0; kind < KIND_LOST; kind++) {
        if (!kind_names(kind) || (KIND_BIT(kind) & RARE_KINDS && !totals->by_kind[kind]))
            continue;
        g_autofree char *labels = g_strdup_printf("kind=\"%s\"", kind_names(kind)->json);
        append_sample(out, "events_total", labels, (double)totals->by_kind[kind]);
    }
    append_family(out, "lost_events_total", "counter", "Selected events that did not arrive.");
    append_sample(out, "lost_events_total", "", (double)totals->lost);
    append_family(out, "gap_seconds_total", "counter", "Time that was not traced.");
    append_sample(out, "gap_seconds_total", "", seconds(totals->gap_ns));
    append_family(out, "estimated", "gauge",
                  "1 if the operation_ series are scaled up from windows of time.");
    append_sample(out, "estimated", "", totals->estimated);
}

void peer_waits_append_metrics(GString *out, const struct peer_waits *waits)
{
    g_autoptr(GString) labels = g_string_new(NULL);

    if (waits->all->len)
        append_family(out, "rank_waiting_seconds_total", "counter",
                      "Time that a rank has waited in collectives. A straggler waits least.");
    for (unsigned i = 0; i < waits->all->len; i++) {
        const struct peer_wait *wait = waits->all->pdata[i];
        g_string_printf(labels, "rank=\"%" PRId64 "\"", wait->rank);
        if (*wait->host)
            append_label(labels, "host", wait->host);
        append_sample(out, "rank_waiting_seconds_total", labels->str, seconds(wait->ns));
    }
}
