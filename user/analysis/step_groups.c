#include "analysis/step_groups.h"

#include "analysis/histogram.h"
#include "base/table.h"
#include "event/tensor_text.h"
#include "event/window.h"

#include <math.h>

#define OTHER "(other)"
#define MAX_TEXT_BYTES 256

/* Further processes are counted as one. */
#define MAX_PROCESSES 128

struct sums {
    char *name, *shapes;
    enum step_mark mark;
    struct histogram durations;
    uint64_t stands_for;
    double squares;
};

struct process {
    enum step_mark mark;
    GHashTable *sums; /* a set */
};

struct step_groups {
    GHashTable *processes; /* by key */
    GHashTable *merged;    /* the sums behind the last list */
};

static guint sums_hash(const void *pointer)
{
    const struct sums *sums = pointer;

    return g_str_hash(sums->name) + 31 * g_str_hash(sums->shapes);
}

static uint64_t key_of(const struct sums *sums)
{
    return (uint64_t)(sums->mark + 1) << 32 | sums_hash(sums);
}

static gboolean sums_equal(const void *first, const void *second)
{
    const struct sums *a = first, *b = second;

    return a->mark == b->mark && strcmp(a->name, b->name) == 0 && strcmp(a->shapes, b->shapes) == 0;
}

static void sums_free(void *pointer)
{
    struct sums *sums = pointer;

    g_free(sums->name);
    g_free(sums->shapes);
    histogram_clear(&sums->durations);
    g_free(sums);
}

static GHashTable *sums_table_new(void)
{
    return g_hash_table_new_full(sums_hash, sums_equal, sums_free, NULL);
}

static struct sums *sums_for(GHashTable *table, struct sums key)
{
    struct sums *sums = g_hash_table_lookup(table, &key);

    if (!sums && g_hash_table_size(table) >= MAX_STEP_GROUPS) {
        key.name = OTHER;
        key.shapes = "";
        sums = g_hash_table_lookup(table, &key);
    }
    if (sums)
        return sums;
    sums = g_new(struct sums, 1);
    *sums = (struct sums){g_strdup(key.name), g_strdup(key.shapes), .mark = key.mark};
    g_hash_table_add(table, sums);
    return sums;
}

static void process_free(void *process)
{
    g_hash_table_unref(((struct process *)process)->sums);
    g_free(process);
}

struct step_groups *step_groups_new(void)
{
    struct step_groups *groups = g_new(struct step_groups, 1);

    *groups = (struct step_groups){g_hash_table_new_full(NULL, NULL, NULL, process_free),
                                   sums_table_new()};
    return groups;
}

void step_groups_free(struct step_groups *groups)
{
    g_hash_table_unref(groups->processes);
    g_hash_table_unref(groups->merged);
    g_free(groups);
}

static struct process *process_of(struct step_groups *groups, const struct event *step)
{
    void *key = GSIZE_TO_POINTER(event_process_key(step));

    if (g_hash_table_size(groups->processes) >= MAX_PROCESSES &&
        !g_hash_table_contains(groups->processes, key))
        key = NULL;
    struct process *process = g_hash_table_lookup(groups->processes, key);
    if (!process) {
        process = g_new(struct process, 1);
        *process = (struct process){MARK_GRAPH, sums_table_new()};
        g_hash_table_insert(groups->processes, key, process);
    }
    return process;
}

uint64_t step_groups_add(struct step_groups *groups, const struct event *step)
{
    struct process *process = process_of(groups, step);
    const enum step_mark mark = step_mark(step);

    if (mark < process->mark)
        return 0;
    if (mark > process->mark)
        g_hash_table_remove_all(process->sums);
    process->mark = mark;

    g_autofree char *name = g_strndup(step->name, MAX_TEXT_BYTES);
    g_autoptr(GString) shapes = g_string_new(NULL);
    tensors_append_text(shapes, step);
    shorten_text(shapes, MAX_TEXT_BYTES);
    struct sums *sums = sums_for(process->sums, (struct sums){name, shapes->str, .mark = mark});
    histogram_add(&sums->durations, step->duration_ns, 1);
    sums->stands_for += event_stands_for(step);
    sums->squares += (double)step->duration_ns * (double)step->duration_ns;
    return key_of(sums);
}

static void merge_process(GHashTable *merged, const struct process *process)
{
    GHashTableIter each;
    const struct sums *part;

    g_hash_table_iter_init(&each, process->sums);
    while (g_hash_table_iter_next(&each, (void **)&part, NULL)) {
        struct sums *sums = sums_for(merged, *part);
        histogram_merge(&sums->durations, &part->durations);
        sums->stands_for += part->stands_for;
        sums->squares += part->squares;
    }
}

static struct step_group describe(const struct sums *sums)
{
    const struct histogram *durations = &sums->durations;
    const double count = (double)durations->count, mean_ns = (double)durations->sum_ns / count;

    return (struct step_group){.name = sums->name,
                               .shapes = sums->shapes,
                               .key = key_of(sums),
                               .mark = sums->mark,
                               .is_turn = mark_gives_turns(sums->mark),
                               .count = durations->count,
                               .total_ns = durations->sum_ns,
                               .stands_for = sums->stands_for,
                               .mean_ns = durations->sum_ns / durations->count,
                               .p50_ns = histogram_quantile(durations, 0.5),
                               .p99_ns = histogram_quantile(durations, 0.99),
                               .max_ns = durations->max_ns,
                               .variance = fmax(sums->squares - count * mean_ns * mean_ns, 0) /
                                           fmax(count - 1, 1)};
}

static int by_falling_cost(const void *first, const void *second)
{
    const struct step_group *a = first, *b = second;

    if (a->total_ns != b->total_ns)
        return a->total_ns < b->total_ns ? 1 : -1;
    return strcmp(a->name, b->name) ?: strcmp(a->shapes, b->shapes);
}

GArray *step_groups_list(const struct step_groups *groups)
{
    GArray *list = g_array_new(false, false, sizeof(struct step_group));
    GHashTableIter each;
    void *item;

    g_hash_table_remove_all(groups->merged);
    g_hash_table_iter_init(&each, groups->processes);
    while (g_hash_table_iter_next(&each, NULL, &item))
        merge_process(groups->merged, item);
    g_hash_table_iter_init(&each, groups->merged);
    while (g_hash_table_iter_next(&each, &item, NULL)) {
        const struct step_group group = describe(item);
        g_array_append_val(list, group);
    }
    g_array_sort(list, by_falling_cost);
    return list;
}
