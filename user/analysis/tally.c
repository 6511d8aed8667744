#include "analysis/tally.h"

#include "analysis/facts.h"
#include "analysis/table.h"
#include "output/verbose.h"

#include <math.h>
#include <string.h>

#define OTHER "(other)"
#define MAX_SHAPES_BYTES 512

/* Rows beyond the cap that keep a runtime and a component, though not a name. */
#define SPARE_ROWS 64

const char *const grouping_names[] = {"name",   "shape",   "component", "runtime",
                                      "thread", "process", NULL};

struct tally {
    enum grouping grouping;
    unsigned max_rows;
    bool overflowed;
    GHashTable *by_key;
    GPtrArray *rows; /* in order of appearance */
    GStringChunk *texts;
    GString *shapes;
};

static guint hash_key(const void *pointer)
{
    const struct row_key *key = pointer;

    return g_str_hash(key->name) + 31 * g_str_hash(key->shapes) + 7 * g_str_hash(key->runtime) +
           g_str_hash(key->component) + g_str_hash(key->host) + 127 * key->pid + key->tid +
           g_direct_hash(key->owner);
}

static gboolean keys_equal(const void *first, const void *second)
{
    const struct row_key *a = first, *b = second;

    return a->pid == b->pid && a->tid == b->tid && a->kind == b->kind && a->owner == b->owner &&
           strcmp(a->name, b->name) == 0 && strcmp(a->shapes, b->shapes) == 0 &&
           strcmp(a->runtime, b->runtime) == 0 && strcmp(a->component, b->component) == 0 &&
           strcmp(a->host, b->host) == 0;
}

static void row_free(void *pointer)
{
    struct row *row = pointer;

    histogram_clear(&row->durations);
    g_free(row);
}

struct tally *tally_new(enum grouping grouping, unsigned max_rows)
{
    struct tally *tally = g_new(struct tally, 1);

    *tally = (struct tally){.grouping = grouping,
                            .max_rows = max_rows,
                            .by_key = g_hash_table_new(hash_key, keys_equal),
                            .rows = g_ptr_array_new_with_free_func(row_free),
                            .texts = g_string_chunk_new(4096),
                            .shapes = g_string_new(NULL)};
    return tally;
}

void tally_free(struct tally *tally)
{
    g_hash_table_unref(tally->by_key);
    g_ptr_array_unref(tally->rows);
    g_string_chunk_free(tally->texts);
    g_string_free(tally->shapes, true);
    g_free(tally);
}

static struct row_key blank_key(const char *runtime, const char *component, const char *name)
{
    return (struct row_key){runtime, component, name, "", "", .kind = TT_KIND_EXEC};
}

static const char *shapes_of(struct tally *tally, const struct event *event)
{
    GString *shapes = g_string_truncate(tally->shapes, 0);

    verbose_append_tensors(shapes, event);
    shorten_text(shapes, MAX_SHAPES_BYTES);
    return shapes->str;
}

static struct row_key key_of(struct tally *tally, const struct event *event)
{
    struct row_key key = blank_key("", "", "");

    switch (tally->grouping) {
    case BY_NAME:
    case BY_SHAPE:
        key = blank_key(event->runtime, component_name(event->components), event->name);
        key.kind = event->kind;
        key.shapes = tally->grouping == BY_SHAPE ? shapes_of(tally, event) : "";
        break;
    case BY_COMPONENT:
        key.component = component_name(event->components);
        break;
    case BY_RUNTIME:
        key.runtime = event->runtime;
        break;
    case BY_THREAD:
    case BY_PROCESS:
        key.host = event_host(event);
        key.pid = event->pid;
        key.tid = tally->grouping == BY_THREAD ? event->tid : 0;
    }
    return key;
}

/* NULL if the row is new and there are `limit` already. */
static struct row *row_for(struct tally *tally, struct row_key key, unsigned limit)
{
    struct row *row = g_hash_table_lookup(tally->by_key, &key);

    if (row || tally->rows->len >= limit)
        return row;
    key.runtime = g_string_chunk_insert_const(tally->texts, key.runtime);
    key.name = g_string_chunk_insert_const(tally->texts, key.name);
    key.shapes = g_string_chunk_insert_const(tally->texts, key.shapes);
    key.host = g_string_chunk_insert_const(tally->texts, key.host);
    row = g_new0(struct row, 1);
    row->key = key;
    g_hash_table_insert(tally->by_key, &row->key, row);
    g_ptr_array_add(tally->rows, row);
    return row;
}

static struct row *overflow_row(struct tally *tally, const struct row_key *key)
{
    struct row *row = row_for(tally, blank_key(key->runtime, key->component, OTHER),
                              tally->max_rows + SPARE_ROWS);

    tally->overflowed = true;
    return row ? row : row_for(tally, blank_key("", "", OTHER), UINT_MAX);
}

/* Whether an operation around this one brings its time to the same row of a broad grouping. */
static bool is_covered(enum grouping grouping, const struct event *event, const struct row_key *key)
{
    if (grouping == BY_THREAD || grouping == BY_PROCESS)
        return event->parent_id;
    if (grouping == BY_RUNTIME)
        return event->depth;
    for (const struct event *span = event->enclosing; span && grouping == BY_COMPONENT;
         span = span->enclosing)
        if (span->match == MATCH_YES && component_name(span->components) == key->component)
            return true;
    return false;
}

static void add_work(struct row *row, const struct event *event, uint64_t weight)
{
    const double flops = (double)weight * (double)event_amount(event, "flops");
    const uint64_t device_ns = event_amount(event, "device_ns");

    row->device_ns += weight * device_ns;
    row->bytes += (double)weight * (double)event_amount(event, "bytes");
    row->flops += flops;
    /* A launch's own time says nothing of how long its work took. */
    if (flops && (device_ns || (event->timed && !event_attribute(event, "grid")))) {
        row->timed_flops += flops;
        row->flops_ns += weight * (device_ns ? device_ns : event->duration_ns);
    }
}

const struct row *tally_add(struct tally *tally, const struct event *event, uint64_t self_ns,
                            const struct row *owner)
{
    const uint64_t weight = event_stands_for(event);
    struct row_key key = key_of(tally, event);

    key.owner = owner;
    struct row *row = row_for(tally, key, tally->max_rows);
    if (!row)
        row = overflow_row(tally, &key);
    row->calls += weight;
    row->failed += event->status == STATUS_FAILED ? weight : 0;
    row->self_ns += weight * self_ns;
    if (!is_covered(tally->grouping, event, &key))
        row->total_ns += weight * event->duration_ns;
    row->timed |= event->timed;
    if (event->status == STATUS_UNFINISHED)
        return row;
    if (event->timed)
        histogram_add(&row->durations, event->duration_ns, weight);
    add_work(row, event, weight);
    return row;
}

void tally_scale(struct tally *tally, double factor)
{
    for (unsigned i = 0; i < tally->rows->len; i++) {
        struct row *row = tally->rows->pdata[i];
        uint64_t *totals[] = {&row->calls, &row->failed, &row->total_ns, &row->self_ns,
                              &row->device_ns};
        for (unsigned j = 0; j < G_N_ELEMENTS(totals); j++)
            if (*totals[j]) /* what was seen never rounds to nothing */
                *totals[j] = (uint64_t)CLAMP(round((double)*totals[j] * factor), 1, 0x1p63);
    }
}

static int by_falling_self_time(const void *first, const void *second)
{
    const struct row *a = first, *b = second;

    if (a->self_ns != b->self_ns)
        return a->self_ns < b->self_ns ? 1 : -1;
    return (a->calls < b->calls) - (a->calls > b->calls);
}

GArray *tally_rows(const struct tally *tally)
{
    GArray *rows = g_array_sized_new(false, false, sizeof(struct row), tally->rows->len);

    for (unsigned i = 0; i < tally->rows->len; i++) {
        struct row row = *(const struct row *)tally->rows->pdata[i];
        row.original = tally->rows->pdata[i];
        row.p50_ns = histogram_quantile(&row.durations, 0.5);
        row.p99_ns = histogram_quantile(&row.durations, 0.99);
        /* The span that covers the others may still be open. */
        row.total_ns = MAX(row.total_ns, row.self_ns);
        g_array_append_val(rows, row);
    }
    g_array_sort(rows, by_falling_self_time);
    return rows;
}

const struct row *tally_find(const struct tally *tally, const struct row_key *key)
{
    return g_hash_table_lookup(tally->by_key, key);
}

bool tally_overflowed(const struct tally *tally)
{
    return tally->overflowed;
}

uint64_t rows_self_ns(const GArray *rows)
{
    uint64_t ns = 0;

    for (unsigned i = 0; i < rows->len; i++)
        ns += row_at(rows, i)->self_ns;
    return ns;
}
