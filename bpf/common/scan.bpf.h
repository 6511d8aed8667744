/* Counts the NaNs and infinities in a tensor while its thread waits in the probe.
 *
 * Dimensions are walked in the order of their strides, so a transposed tensor is read as fast as a
 * contiguous one. Elements are tested eight bytes at a time, by integer arithmetic: without its
 * sign, an infinity equals the exponent's mask and a NaN exceeds it. */
#pragma once

#include "common/scan.h"
#include "common/view.bpf.h"

#define SCAN_BYTES 4096
#define BLOCK_WORDS 4
#define BLOCK_BYTES (BLOCK_WORDS * sizeof(uint64_t))
#define MAX_READS (1 << 23) /* all that bpf_loop() allows */

/* Up to this many bytes apart, elements are read in one piece. A gap is far less than a page, so
 * that touches only the tensor's own pages. */
#define MAX_PITCH 256

struct axis {
    uint64_t length;
    int64_t stride;  /* in bytes */
    uint64_t weight; /* what one element adds to the row-major index */
};

struct tt_scanner {
    struct axis axes[TT_MAX_RANK]; /* from the smallest stride, then those with no length */
    uint64_t data, size;
    uint64_t total, repeats; /* elements in memory, and how many times strides of 0 use each */
    uint64_t run, pitch;     /* how many elements are evenly spaced, and how many bytes apart */

    uint64_t bits, lanes;           /* of an element, and the lowest bit of each one in a word */
    uint64_t sought, from_infinity; /* the filter's `find`; `lift` for an infinity */
    /* Added to a magnitude, `lift` carries into the sign bit from the least value that is sought,
     * and `lift_past` from the least that is too large. */
    uint64_t lift, lift_past;

    uint64_t position;       /* elements scanned so far */
    uint64_t address, index; /* set by scan_locate() */

    struct envelope envelope; /* these two are a record as it goes into the ring */
    struct scan scan;
    uint64_t words[SCAN_BYTES / sizeof(uint64_t) + BLOCK_WORDS];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_scanner);
} tt_scanners SEC(".maps");

static __always_inline struct tt_scanner *thread_scanner(uint64_t flags)
{
    return bpf_task_storage_get(&tt_scanners, bpf_get_current_task_btf(), NULL, flags);
}

static __always_inline uint64_t magnitude(int64_t stride)
{
    return (stride ^ stride >> 63) - (stride >> 63);
}

/* An insertion sort. Of equal strides, the one added first stays first. */
__noinline int scan_add_axis(struct tt_scanner *scanner, uint64_t length, int64_t stride,
                             uint64_t weight)
{
    struct axis carried = {length, stride, weight};

    for (int i = 0; scanner && i < TT_MAX_RANK && carried.length; i++) {
        const struct axis held = scanner->axes[i];
        if (!held.length || magnitude(carried.stride) < magnitude(held.stride)) {
            scanner->axes[i] = carried;
            carried = held;
        }
    }
    return 0;
}

__noinline int scan_add_dimension(struct tt_scanner *scanner, const struct tt_view *view,
                                  uint32_t dimension)
{
    if (!scanner || !view || dimension >= view->rank)
        return 0;
    const uint64_t i = AT_MOST(dimension, TT_MAX_RANK - 1), length = view->shape[i];
    const uint64_t weight = scanner->total * scanner->repeats;
    const int64_t stride = (view->strided ? (uint64_t)view->strides[i] : weight) * scanner->size;
    const int64_t reach = (length - 1) * stride;

    if (length == 1 || !stride) {
        scanner->repeats *= length;
        return 0;
    }
    scanner->total *= length;
    scanner->scan.start += reach < 0 ? reach : 0;
    scanner->scan.end += reach < 0 ? 0 : reach;
    return scan_add_axis(scanner, length, stride, view->weighted ? view->weights[i] : weight);
}

__noinline int scan_arrange(struct tt_scanner *scanner, const struct tt_view *view)
{
    if (!scanner || !view)
        return 0;
    __builtin_memset(scanner->axes, 0, sizeof scanner->axes);
    scanner->data = view->data;
    scanner->size = view->element_size;
    scanner->total = scanner->repeats = scanner->run = 1;
    scanner->position = 0;
    scanner->scan.start = view->data;
    scanner->scan.end = view->data + view->element_size;
    for (int i = TT_MAX_RANK - 1; i >= 0; i--)
        scan_add_dimension(scanner, view, i);

    const uint64_t pitch = scanner->axes[0].stride;
    scanner->pitch = pitch && pitch <= MAX_PITCH ? pitch : scanner->size;
    for (int i = 0; i < TT_MAX_RANK; i++) {
        if ((uint64_t)scanner->axes[i].stride != scanner->run * scanner->pitch)
            break;
        scanner->run *= scanner->axes[i].length;
    }
    scanner->scan.dense = scanner->run == scanner->total && scanner->pitch == scanner->size;
    return 0;
}

__noinline int scan_locate(struct tt_scanner *scanner, uint64_t position)
{
    if (!scanner)
        return 0;
    scanner->address = scanner->data;
    scanner->index = 0;
    for (int i = 0; i < TT_MAX_RANK && position; i++) {
        const struct axis *axis = &scanner->axes[i];
        scanner->address += position % axis->length * axis->stride;
        scanner->index += position % axis->length * axis->weight;
        position /= axis->length;
    }
    return 0;
}

static __always_inline void scan_select(struct tt_scanner *scanner, uint64_t sought)
{
    const uint64_t from_nan = scanner->from_infinity - scanner->lanes;

    scanner->lift = sought & FIND_INF ? scanner->from_infinity : from_nan;
    scanner->lift_past = sought & FIND_NAN ? 0 : from_nan;
}

__noinline int scan_set_type(struct tt_scanner *scanner, uint32_t dtype, uint32_t sought)
{
    const uint32_t fraction = dtype == TT_F64   ? 52
                              : dtype == TT_F32 ? 23
                              : dtype == TT_F16 ? 10
                                                : 7;

    if (!scanner)
        return 0;
    scanner->bits = 8 * scanner->size;
    scanner->lanes = UINT64_MAX / (UINT64_MAX >> (64 - scanner->bits));
    scanner->from_infinity = scanner->lanes << fraction;
    scanner->sought = sought;
    return 0;
}

/* Sets the lowest bit of each of the word's elements that has a value being sought. */
static __always_inline uint64_t sought_in(const struct tt_scanner *scanner, uint64_t word)
{
    const uint64_t sign = scanner->bits - 1, magnitudes = word & ~(scanner->lanes << sign);

    return ((magnitudes + scanner->lift) ^ (magnitudes + scanner->lift_past)) >> sign &
           scanner->lanes;
}

/* Counts the values sought in the first `bytes` of `words`, whose elements have no gaps. Each lane
 * of the word keeps its own count, and a multiplication adds them up. */
__noinline uint32_t scan_count_dense(struct tt_scanner *scanner, uint64_t bytes)
{
    uint64_t counts = 0;

    if (!scanner)
        return 0;
    __builtin_memset((char *)scanner->words + AT_MOST(bytes, SCAN_BYTES), 0, BLOCK_BYTES);
    barrier_var(bytes);
    const uint64_t *end = scanner->words + AT_MOST(bytes + 7, SCAN_BYTES) / sizeof *end;
    for (uint64_t i = 0; i < SCAN_BYTES / sizeof *end && scanner->words + i < end; i += BLOCK_WORDS)
        for (uint64_t j = 0; j < BLOCK_WORDS; j++)
            counts += sought_in(scanner, scanner->words[i + j]);
    return counts * scanner->lanes >> (64 - scanner->bits);
}

struct tally {
    struct tt_scanner *scanner;
    uint64_t count, first;
};

static long test_element(uint32_t nth, struct tally *tally)
{
    const struct tt_scanner *scanner = tally->scanner;
    const char *element = (const char *)scanner->words + AT_MOST(nth * scanner->pitch, SCAN_BYTES);

    tally->count += sought_in(scanner, *(const uint64_t *)element) & 1;
    tally->first += (tally->count - 1) >> 63;
    return 0;
}

/* Counts one sort of value among the `elements` that have been read. */
static __always_inline void scan_tally(struct tally *tally, uint64_t elements, enum sought sought,
                                       struct matches *matches)
{
    struct tt_scanner *scanner = tally->scanner;
    const bool dense = scanner->pitch == scanner->size;

    if (!(scanner->sought & sought))
        return;
    scan_select(scanner, sought);
    tally->count = dense ? scan_count_dense(scanner, elements * scanner->size) : 0;
    if (!dense || (tally->count && !matches->count)) {
        tally->count = tally->first = 0;
        bpf_loop(elements, test_element, tally, 0);
    }
    if (tally->count && !matches->count) {
        scan_locate(scanner, scanner->position + tally->first);
        matches->first = scanner->index;
    }
    matches->count += tally->count * scanner->repeats;
}

static long scan_piece(uint32_t index __attribute__((unused)), struct tally *tally)
{
    struct tt_scanner *scanner = tally->scanner;
    struct scan *scan = &scanner->scan;

    if (scanner->position >= scanner->total)
        return 1;
    const uint64_t left = scanner->run - scanner->position % scanner->run;
    const uint64_t room = SCAN_BYTES / scanner->pitch, elements = left < room ? left : room;
    const uint64_t bytes = (elements - 1) * scanner->pitch + scanner->size;
    scan_locate(scanner, scanner->position);
    if (!read_target(scanner->words, AT_MOST(bytes, SCAN_BYTES), scanner->address)) {
        scan->state = SCAN_UNREADABLE;
        return 1;
    }
    /* When both NaNs and infinities are sought, one pass is enough to show that there are none. */
    scan_select(scanner, FIND_BOTH);
    if (scanner->sought != FIND_BOTH || scanner->pitch != scanner->size ||
        scan_count_dense(scanner, bytes)) {
        scan_tally(tally, elements, FIND_NAN, &scan->nans);
        scan_tally(tally, elements, FIND_INF, &scan->infinities);
    }
    scanner->position += elements;
    return 0;
}

/* Leaves the result in the thread's scanner. The view's type must be one that scan_knows(). */
__noinline int scan_view(const struct tt_view *view, uint32_t sought)
{
    struct tally tally = {.scanner = thread_scanner(0)};
    struct tt_scanner *scanner = tally.scanner;

    if (!scanner)
        return 0;
    scanner->scan = (struct scan){.state = view_is_possible(view) ? SCAN_DONE : SCAN_UNREADABLE};
    if (scanner->scan.state != SCAN_DONE || !view_count(view, UINT64_MAX))
        return 0;
    scan_arrange(scanner, view);
    scan_set_type(scanner, view ? view->dtype : 0, sought);

    const uint64_t reads_per_run = (scanner->run - 1) / (SCAN_BYTES / scanner->pitch) + 1;
    if (scanner->total / scanner->run * reads_per_run > MAX_READS)
        scanner->scan.state = SCAN_TOO_LARGE;
    else
        bpf_loop(MAX_READS, scan_piece, &tally, 0);
    return 0;
}

/* Sends what is in the thread's scanner. */
__noinline int scan_send(uint32_t slot)
{
    const uint32_t only = 0;
    const struct hit hit = {.control = bpf_map_lookup_elem(&tt_control, &only)};
    struct tt_scanner *scanner = thread_scanner(0);
    const uint64_t size = sizeof scanner->envelope + sizeof scanner->scan;
    const uint64_t filled = ring_fill();

    if (!scanner || !hit.control || filled > hit.control->crowded_bytes)
        return 0;
    scanner->scan.slot = slot;
    bpf_ringbuf_output(&tt_events, &scanner->envelope, size, wake_flag(&hit, filled, size));
    return 0;
}

/* `envelope` is that of any record of this firing of the probe. */
static __always_inline void scan_prepare(const struct envelope *envelope)
{
    struct tt_scanner *scanner = thread_scanner(BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (!scanner)
        return;
    scanner->envelope = *envelope;
    scanner->envelope.type = RECORD_SCAN;
    scanner->envelope.size = sizeof scanner->scan;
}
