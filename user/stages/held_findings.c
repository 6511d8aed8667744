#include "stages/held_findings.h"

#include "stages/bad_ranges.h"

/* Past these, findings are released without waiting. */
#define MAX_NODES 64
#define MAX_FINDINGS 64 /* of one node */

struct node {
    uint64_t id;
    uint32_t pid;
    GPtrArray *findings;
    struct bad_ranges *written; /* with bad values that come from the findings */
    struct bad_ranges *unused;  /* those of them that no operation has taken in since */
};

struct held_findings {
    finding_handler *release;
    void *context;
    GPtrArray *nodes; /* oldest first */
};

static void node_free(void *pointer)
{
    struct node *node = pointer;

    g_ptr_array_unref(node->findings);
    bad_ranges_free(node->written);
    bad_ranges_free(node->unused);
    g_free(node);
}

struct held_findings *held_findings_new(finding_handler *release, void *context)
{
    struct held_findings *held = g_new(struct held_findings, 1);

    *held = (struct held_findings){release, context, g_ptr_array_new_with_free_func(node_free)};
    return held;
}

void held_findings_free(struct held_findings *held)
{
    g_ptr_array_unref(held->nodes);
    g_free(held);
}

/* 0 outside any. */
static uint64_t innermost_node(const struct event *event)
{
    while (event && event->kind != KIND_BACKWARD)
        event = event->enclosing;
    return event ? event->id : 0;
}

static struct node *node_around(const struct held_findings *held, const struct event *event)
{
    for (unsigned i = 0; i < held->nodes->len; i++)
        if (((struct node *)held->nodes->pdata[i])->id == innermost_node(event))
            return held->nodes->pdata[i];
    return NULL;
}

/* `span` is the node's own event, or NULL if that is not at hand. */
static void release(struct held_findings *held, struct node *node, struct event *span)
{
    for (unsigned i = 0; i < node->findings->len; i++) {
        struct event *finding = node->findings->pdata[i];
        finding->enclosing = span;
        held->release(held->context, finding);
    }
    g_ptr_array_remove(held->nodes, node);
}

bool held_findings_add(struct held_findings *held, struct event *finding)
{
    struct node *node = node_around(held, finding);

    if (!innermost_node(finding) || (node && node->findings->len == MAX_FINDINGS))
        return false;
    if (!node) {
        if (held->nodes->len == MAX_NODES)
            release(held, held->nodes->pdata[0], NULL);
        node = g_new(struct node, 1);
        *node = (struct node){innermost_node(finding), finding->pid,
                              g_ptr_array_new_with_free_func((GDestroyNotify)event_free),
                              bad_ranges_new(FIND_BOTH), bad_ranges_new(FIND_BOTH)};
        g_ptr_array_add(held->nodes, node);
    }
    event_own_parts(finding);
    g_ptr_array_add(node->findings, finding);
    return true;
}

static bool takes_in(const struct node *node, const struct tensor *tensor)
{
    const bool is_bad = tensor->scan.nans.count || tensor->scan.infinities.count;

    return tensor->role == TENSOR_IN && (is_bad || tensor->overwritten) &&
           bad_ranges_touch(node->written, node->pid, &tensor->scan);
}

bool held_findings_feed(const struct held_findings *held, const struct event *operation)
{
    const struct node *node = node_around(held, operation);

    for (unsigned i = 0; node && i < operation->tensor_count; i++)
        if (takes_in(node, &operation->tensors[i]))
            return true;
    return false;
}

/* A test for NaNs, whose result is no number, leaves them where they were. */
static bool has_scanned_output(const struct event *operation)
{
    for (unsigned i = 0; i < operation->tensor_count; i++)
        if (operation->tensors[i].role == TENSOR_OUT &&
            operation->tensors[i].scan.state == SCAN_DONE)
            return true;
    return false;
}

void held_findings_follow(struct held_findings *held, const struct event *operation)
{
    struct node *node = node_around(held, operation);

    if (!node || !has_scanned_output(operation) ||
        !(operation->found_inside || held_findings_feed(held, operation)))
        return;
    for (unsigned i = 0; i < operation->tensor_count; i++) {
        const struct tensor *tensor = &operation->tensors[i];
        if (takes_in(node, tensor))
            bad_ranges_wipe(node->unused, node->pid, &tensor->scan);
        if (tensor->role == TENSOR_OUT) {
            bad_ranges_update(node->written, node->pid, &tensor->scan);
            bad_ranges_update(node->unused, node->pid, &tensor->scan);
        }
    }
}

void held_findings_end_node(struct held_findings *held, struct event *span)
{
    struct node *node = node_around(held, span);
    const struct scan everywhere = {.end = UINT64_MAX};

    if (node && span->status == STATUS_OK &&
        !bad_ranges_touch(node->unused, node->pid, &everywhere))
        g_ptr_array_remove(held->nodes, node);
    else if (node)
        release(held, node, span);
}

void held_findings_end_process(struct held_findings *held, uint32_t pid)
{
    for (unsigned i = 0; i < held->nodes->len;) {
        struct node *node = held->nodes->pdata[i];
        if (!pid || node->pid == pid)
            release(held, node, NULL);
        else
            i++;
    }
}
