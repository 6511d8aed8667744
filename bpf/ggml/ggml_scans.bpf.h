/* Scans what a ggml node is about to overwrite, though several threads compute it.
 *
 * The reporting thread cannot hold the others back. But each passes the node's hook before it
 * writes, so each scans there, and whichever finishes first has seen untouched memory. */
#pragma once

#include "common/spans.bpf.h"
#include "ggml/ggml_values.bpf.h"

#define MAX_WORKERS 512 /* GGML_MAX_N_THREADS */

struct tt_ggml_worker {
    uint64_t node;
    uint32_t pid, index;
};

struct tt_ggml_worker_scan {
    uint64_t finished_ns;
    struct scan scan;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, struct tt_ggml_worker);
    __type(value, struct tt_ggml_worker_scan);
} tt_ggml_scans SEC(".maps");

struct overlap {
    uint64_t node;
    struct extent output;
    uint64_t found;
};

static long test_source(uint32_t index, struct overlap *overlap)
{
    const uint64_t source = read_u64(FIELD(overlap->node, sources) + index * sizeof source);
    struct ggml_tensor_head head;

    overlap->found = source && extents_overlap(read_extent(&head, source), overlap->output);
    return overlap->found != 0;
}

/* False unless the node works in place on a type that can be scanned. */
static __noinline bool view_overwritten(struct tt_view *view, uint64_t node)
{
    struct overlap overlap = {.node = node};

    view_tensor(view, &overlap.output, node, NULL);
    if (view->data && scan_knows(view->dtype))
        bpf_loop(GGML_MAX_SOURCES, test_source, &overlap, 0);
    return overlap.found;
}

struct scan_search {
    struct tt_ggml_worker worker;
    uint64_t since_ns, earliest_ns;
    struct scan *scan;
};

static long prefer_earlier(uint32_t index, struct scan_search *search)
{
    search->worker.index = index + 1;
    const struct tt_ggml_worker_scan *result = bpf_map_lookup_elem(&tt_ggml_scans, &search->worker);

    if (result && result->finished_ns > search->since_ns &&
        result->finished_ns < search->earliest_ns) {
        search->earliest_ns = result->finished_ns;
        *search->scan = result->scan;
    }
    return 0;
}

/* Replaces `scan` with that of the worker that finished scanning first. Scans from before the
 * thread's innermost span began belong to an earlier run of the graph, and are ignored. */
static __noinline void take_earliest_scan(const struct hit *hit, uint64_t node, uint32_t workers,
                                          struct scan *scan)
{
    struct tt_stack *stack = hit->stack;
    const struct tt_frame *frame = stack ? top_frame(stack) : NULL;
    struct scan_search search = {
        {node, hit->who.pid, 0}, frame ? frame->start_ns : UINT64_MAX, bpf_ktime_get_ns(), scan};

    bpf_loop(AT_MOST(workers - 1, MAX_WORKERS), prefer_earlier, &search, 0);
}

static __noinline void publish_scan(const struct hit *hit, uint64_t node, uint32_t index,
                                    const struct scan *scan)
{
    const struct tt_ggml_worker worker = {node, hit->who.pid, index};
    const struct tt_ggml_worker_scan result = {bpf_ktime_get_ns(), *scan};

    bpf_map_update_elem(&tt_ggml_scans, &worker, &result, BPF_ANY);
}

/* Runs on every thread at a node's hook. The reporting thread gets the result in `before`; other
 * threads may pass NULL. */
static __always_inline void scan_before_writing(const struct hit *hit, uint64_t parameters,
                                                uint64_t node, struct scan *before)
{
    const uint32_t index = read_u32(parameters), workers = read_u32(parameters + sizeof(int));
    struct tt_view *view = workers > 1 ? contents_view(hit, TT_KIND_EXEC) : NULL;
    const struct tt_scanner *scanner = thread_scanner(0);

    if (before)
        before->state = SCAN_NONE;
    if (!view || !scanner || !view_overwritten(view, node))
        return;
    scan_view(view, hit->control->filter.find);
    if (index) {
        publish_scan(hit, node, index, &scanner->scan);
    } else if (before) {
        *before = scanner->scan;
        take_earliest_scan(hit, node, workers, before);
    }
}
