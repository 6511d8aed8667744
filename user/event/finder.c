#include "event/finder.h"

#include "base/text.h"
#include "event/stains.h"

#include <string.h>

#define PREDECESSORS_SHOWN 3
#define PREDECESSORS_KEPT 64 /* as those inside an operation give way to it when it ends */
#define MAX_THREADS 1024

struct predecessor {
    uint64_t time_ns;
    char label[64];
};

struct history {
    struct predecessor ring[PREDECESSORS_KEPT];
    unsigned next, count;
};

struct finder {
    struct delivery *delivery;
    struct event *finding;
    struct stains *stains[FIND_INF + 1]; /* by enum sought */
    GHashTable *histories;               /* by tid */
    bool interrupted;
};

struct finder *finder_new(struct delivery *delivery)
{
    struct finder *finder = g_new(struct finder, 1);

    *finder = (struct finder){
        delivery, event_new(), {0}, g_hash_table_new_full(NULL, NULL, NULL, g_free), false};
    for (enum sought sought = FIND_NAN; sought <= FIND_INF; sought++)
        finder->stains[sought] = stains_new(sought);
    delivery->scans.sought = delivery->selection->filter.find;
    return finder;
}

void finder_free(struct finder *finder)
{
    event_free(finder->finding);
    for (enum sought sought = FIND_NAN; sought <= FIND_INF; sought++)
        stains_free(finder->stains[sought]);
    g_hash_table_unref(finder->histories);
    g_free(finder);
}

void finder_interrupt(struct finder *finder)
{
    for (enum sought sought = FIND_NAN; sought <= FIND_INF; sought++) {
        stains_free(finder->stains[sought]);
        finder->stains[sought] = stains_new(sought);
    }
    g_hash_table_remove_all(finder->histories);
    finder->interrupted = true;
}

static struct history *history_of(struct finder *finder, uint32_t tid)
{
    struct history *history = g_hash_table_lookup(finder->histories, GUINT_TO_POINTER(tid));

    if (!history) {
        if (g_hash_table_size(finder->histories) == MAX_THREADS)
            g_hash_table_remove_all(finder->histories);
        history = g_new0(struct history, 1);
        g_hash_table_insert(finder->histories, GUINT_TO_POINTER(tid), history);
    }
    return history;
}

/* `age` is 1 for the latest. */
static struct predecessor *predecessor_at(struct history *history, unsigned age)
{
    return &history->ring[(history->next - age) % PREDECESSORS_KEPT];
}

static void forget_since(struct history *history, uint64_t time_ns)
{
    for (; history->count && predecessor_at(history, 1)->time_ns >= time_ns; history->count--)
        history->next--;
}

/* A graph's node is best known by its own name. */
static const char *label_of(const struct event *event)
{
    const char *node = event_text(event, "node");

    return node ? node : event->name;
}

static void remember(struct history *history, const struct event *event)
{
    struct predecessor *latest = predecessor_at(history, 0);

    latest->time_ns = event->time_ns;
    g_strlcpy(latest->label, label_of(event), sizeof latest->label);
    history->next++;
    history->count = MIN(history->count + 1, PREDECESSORS_KEPT);
}

static bool is_bad(const struct tensor *tensor, enum sought sought)
{
    return tensor->scan.state == SCAN_DONE && scan_matches(&tensor->scan, sought)->count;
}

/* The first of the operation's tensors in this role that has what is sought. */
static const struct tensor *first_bad(const struct finder *finder, const struct event *event,
                                      enum tensor_role role, enum sought sought)
{
    for (const struct tensor *tensor = event->tensors;
         tensor < event->tensors + event->tensor_count; tensor++)
        if (tensor->role == role &&
            (tensor->overwritten ? stains_touch(finder->stains[sought], event->pid, &tensor->scan)
                                 : is_bad(tensor, sought)))
            return tensor;
    return NULL;
}

static void append_tensor_label(GString *out, const struct event *event,
                                const struct tensor *tensor)
{
    unsigned index = 0;

    for (const struct tensor *earlier = event->tensors; earlier < tensor; earlier++)
        index += earlier->role == tensor->role;
    g_string_append_printf(out, "%s%s%u", out->len ? "," : "",
                           tensor->role == TENSOR_IN ? "in" : "out", index);
}

/* Takes the text out of `text`. The finding's own keys win over the operation's. */
static void add_text(struct event *finding, const char *key, GString *text)
{
    event_remove_attribute(finding, key);
    if (text->len)
        event_add_text(finding, key, event_keep(finding, text->str, text->len));
    g_string_truncate(text, 0);
}

static void add_culprit(struct event *finding, const struct event *event,
                        const struct tensor *output, enum sought sought)
{
    g_autoptr(GString) text = g_string_new(sought_names[sought]);
    const struct matches *matches = scan_matches(&output->scan, sought);
    uint64_t rest = matches->first;

    add_text(finding, "found", text);
    append_tensor_label(text, event, output);
    add_text(finding, "tensor", text);
    event_remove_attribute(finding, "count");
    event_remove_attribute(finding, "first");
    event_add_int(finding, "count", (int64_t)matches->count);

    int64_t *first = event_add_ints(finding, "first", output->rank);
    for (int i = output->rank - 1; i >= 0; i--) {
        const uint64_t length = MAX(output->shape[i], 1);
        first[i] = (int64_t)(rest % length);
        rest /= length;
    }
}

static void add_surroundings(struct event *finding, struct history *history)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (const struct event *span = finding->enclosing; span; span = span->enclosing) {
        g_string_prepend(text, text->len ? ">" : "");
        g_string_prepend(text, label_of(span));
    }
    add_text(finding, "within", text);
    for (unsigned age = MIN(history->count, PREDECESSORS_SHOWN); age; age--)
        g_string_append_printf(text, "%s%s", text->len ? "," : "",
                               predecessor_at(history, age)->label);
    add_text(finding, "after", text);
}

static void add_doubts(struct event *finding, const struct event *event)
{
    g_autoptr(GString) unscanned = g_string_new(NULL);
    g_autoptr(GString) overwritten = g_string_new(NULL);

    for (unsigned i = 0; i < event->tensor_count && event->tensors[i].role == TENSOR_IN; i++) {
        const struct tensor *input = &event->tensors[i];
        if (input->overwritten)
            append_tensor_label(overwritten, event, input);
        else if (scans_need(input) && input->scan.state != SCAN_DONE)
            append_tensor_label(unscanned, event, input);
    }
    add_text(finding, "unscanned", unscanned);
    add_text(finding, "overwritten", overwritten);
}

/* It borrows from the operation, which outlasts its delivery. */
static void start_finding(struct event *finding, const struct event *event, uint64_t id)
{
    event_reset(finding);
    finding->kind = KIND_FINDING;
    finding->id = id;
    finding->time_ns = event->time_ns;
    finding->components = event->components;
    finding->pid = event->pid;
    finding->tid = event->tid;
    finding->cut = event->cut;
    finding->runtime = event->runtime;
    finding->name = event->name;
    finding->engine = event->engine;
    finding->enclosing = event->enclosing;
    for (unsigned i = 0; i < event->tensor_count; i++)
        *event_add_tensor(finding, event->tensors[i].role, "") = event->tensors[i];
    for (unsigned i = 0; i < event->attribute_count; i++)
        *event_add_int(finding, "", 0) = event->attributes[i];
    event_remove_attribute(finding, "flops");
    event_remove_attribute(finding, "bytes");
}

/* Of nested ones the outermost is kept, since its input is the one that the program passed. */
static void note_carrier(struct sought_totals *totals, const struct event *event,
                         const struct tensor *tensor)
{
    if (totals->carriers++ && event->time_ns > totals->first_carrier_ns)
        return;
    totals->first_carrier_ns = event->time_ns;
    g_autoptr(GString) text = g_string_new(NULL);
    append_tensor_label(text, event, tensor);
    g_string_append(text, " of ");
    text_append_escaped(text, label_of(event));
    g_strlcpy(totals->first_carrier, text->str, sizeof totals->first_carrier);
}

/* Only the stains tell what an overwritten input held, and a gap may have left some unseen. */
static bool may_have_inherited(const struct finder *finder, const struct event *event)
{
    for (unsigned i = 0; i < event->tensor_count && finder->interrupted; i++)
        if (event->tensors[i].overwritten)
            return true;
    return false;
}

/* Operations fill their fresh and scratch memory on purpose. If such a value gets into a result,
 * the operation around the fill is blamed. */
static bool is_inner_fill(const struct event *event)
{
    return event->only_fills && event->depth;
}

static void judge(struct finder *finder, const struct event *event, enum sought sought,
                  struct history *history, uint64_t *last_id)
{
    struct sought_totals *totals = &finder->delivery->scans.of[sought];
    const struct tensor *output = first_bad(finder, event, TENSOR_OUT, sought);

    if (!output || is_inner_fill(event))
        return;

    const struct tensor *input = first_bad(finder, event, TENSOR_IN, sought);
    if (input || event->inputs_cut) {
        note_carrier(totals, event, input ? input : output);
        return;
    }
    if (event->found_inside & sought || may_have_inherited(finder, event))
        return;
    for (struct event *span = event->enclosing; span; span = span->enclosing)
        span->found_inside |= sought;
    start_finding(finder->finding, event, ++*last_id);
    add_culprit(finder->finding, event, output, sought);
    add_doubts(finder->finding, event);
    add_surroundings(finder->finding, history);
    totals->findings++;
    delivery_offer(finder->delivery, finder->finding);
}

void finder_examine(struct finder *finder, struct event *event, uint64_t *last_id)
{
    const struct selection *selection = finder->delivery->selection;

    /* A view computes nothing, and may show memory that was never written. */
    if (!filter_wants_scans(&selection->filter, event->kind) || event->status != STATUS_OK ||
        event->components & TT_VIEW || delivery_is_complete(finder->delivery))
        return;

    struct history *history = history_of(finder, event->tid);
    forget_since(history, event->time_ns);
    if (selection_admit(selection, event)) {
        scans_count(&finder->delivery->scans, event);
        /* An infinity more often leads to a NaN than the other way. */
        judge(finder, event, FIND_INF, history, last_id);
        judge(finder, event, FIND_NAN, history, last_id);
    }
    if (!(event->components & TT_MEMORY))
        remember(history, event);
    for (unsigned i = 0; i < event->tensor_count; i++)
        if (!event->tensors[i].overwritten)
            for (enum sought sought = FIND_NAN; sought <= FIND_INF; sought++)
                stains_update(finder->stains[sought], event->pid, &event->tensors[i].scan);
}
