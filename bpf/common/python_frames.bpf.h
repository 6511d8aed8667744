/* Walks the Python frames of the current thread: walk_start(), then walk_step() until it is
 * false. */
#pragma once

#include "common/interpreters.bpf.h"

#define STATE_BYTES 304
#define FRAME_BYTES 112
#define DATA_CHUNK_BYTES 16384
#define WINDOW_BYTES 6144 /* some kernels give a task's storage no more than 8 KiB */

/* A walk's state is kept off the stack, whose 512 bytes the caller needs. */
struct tt_walker {
    uint64_t first, next, chunk;
    uint64_t window_start, window_size;

    /* The frame that walk_step() came to. */
    uint64_t address, code, instruction, layer, layer_type;

    uint64_t hash;
    uint32_t count;
    bool failed;

    /* The record that is being written, and the bytes that remain to be copied into it. */
    uint32_t written, left;
    uint64_t copied_address, line_table;

    struct envelope envelope;
    union {
        struct python_code code;
        struct python_stack stack;
        struct python_frame frame;
    } draft;
    struct python_text_head text_head;
    uint64_t name[PYTHON_NAME_BYTES / 8];

    /* A window on the thread's frames, then room for one that lies elsewhere. The rest is slack for
     * the verifier, which adds up the bounds of an offset's parts. */
    char bytes[WINDOW_BYTES + 512 + sizeof(uint64_t)];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct tt_walker);
} tt_walkers SEC(".maps");

struct python_walk {
    struct tt_walker *walker;
    struct tt_interpreter *python;
};

/* The load goes through `word`. From the char array, clang would load eight single bytes. */
static __always_inline uint64_t walker_word(const struct tt_walker *walker, uint64_t start,
                                            uint64_t offset)
{
    const void *word = &walker->bytes[AT_MOST(start + offset, WINDOW_BYTES + 512)];

    return *(const uint64_t *)word;
}

/* CPython keeps each thread's state under a pthread key, whether or not the thread holds the GIL. A
 * state is known by its thread_id, which is the thread pointer. */
static long try_key_slot(uint32_t key, struct python_walk *walk)
{
    const uint64_t thread = thread_pointer(), slot = FIRST_KEY_SLOT + key * KEY_SLOT_BYTES;
    const uint64_t state = read_u64(thread + slot);

    if (!state || read_u64(state + walk->python->layout.state.thread_id) != thread)
        return 0;
    walk->python->state_slot = slot;
    return 1;
}

/* Finds the thread's innermost frame. False if it has none. */
static __always_inline bool walk_find_thread(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->python->layout;
    struct tt_walker *walker = walk->walker;
    const uint64_t thread = thread_pointer();

    if (!walk->python->state_slot)
        bpf_loop(KEY_SLOTS, try_key_slot, walk, 0);
    const uint64_t state =
        walk->python->state_slot ? read_u64(thread + walk->python->state_slot) : 0;
    const uint64_t last_field = layout->state.chunk ?: layout->state.thread_id;
    if (!state || !read_target(walker->bytes, AT_MOST(last_field + 8, STATE_BYTES), state) ||
        walker_word(walker, 0, layout->state.thread_id) != thread)
        return false;
    walker->chunk = layout->state.chunk ? walker_word(walker, 0, layout->state.chunk) : 0;
    walker->first = walker_word(walker, 0, layout->state.frame);
    if (python_has_cframe(layout))
        walker->first = read_u64(walker->first + layout->state.in_cframe);
    return walker->first;
}

static __always_inline void walk_start(struct tt_walker *walker)
{
    walker->next = walker->first;
    walker->window_size = 0;
}

/* Copies the next frame, and gives its place in walker->bytes; -1 if it cannot be read. From 3.11
 * on most frames lie in a row, each above its caller, so one read brings many. */
static __always_inline int64_t fetch_frame(struct tt_walker *walker, uint64_t size)
{
    const uint64_t frame = walker->next, in_chunk = frame - walker->chunk;

    if (frame - walker->window_start < walker->window_size)
        return (int64_t)(frame - walker->window_start);
    if (in_chunk >= DATA_CHUNK_BYTES)
        return read_target(walker->bytes + WINDOW_BYTES, AT_MOST(size, FRAME_BYTES), frame)
                   ? WINDOW_BYTES
                   : -1;
    const uint64_t below = AT_MOST(in_chunk, WINDOW_BYTES - FRAME_BYTES);
    walker->window_start = frame - below;
    walker->window_size = below + 1;
    return read_target(walker->bytes, below + AT_MOST(size, FRAME_BYTES), frame - below)
               ? (int64_t)below
               : -1;
}

/* Goes to the next frame. Its `code` is 0 if it is not one of the program's. */
static __always_inline bool walk_step(struct tt_walker *walker, const struct tt_interpreter *python)
{
    const struct python_layout *layout = &python->layout;
    const int64_t at = walker->next ? fetch_frame(walker, layout->frame.size) : -1;

    if (at < 0)
        return false;
    walker->address = walker->next;
    walker->next = walker_word(walker, at, layout->frame.previous);
    walker->code = walker_word(walker, at, layout->frame.code) & ~REFERENCE_TAGS;
    walker->instruction = walker_word(walker, at, layout->frame.instruction);
    walker->layer = walker->layer_type = 0;
    if (layout->minor < 11)
        walker->instruction = (uint32_t)walker->instruction;
    if (layout->frame.owner &&
        (uint8_t)walker_word(walker, at, layout->frame.owner) >= FIRST_SHIM_OWNER)
        walker->code = 0;
    if (walker->code && walker->code == python->layer_code) {
        walker->layer =
            ~REFERENCE_TAGS & (layout->minor < 11 ? read_u64(walker->address + layout->frame.locals)
                                                  : walker_word(walker, at, layout->frame.locals));
        walker->layer_type = read_u64(walker->layer + PYTHON_TYPE(layout));
    }
    return true;
}

static __always_inline int32_t walk_offset(const struct tt_walker *walker,
                                           const struct python_layout *layout)
{
    const uint64_t copy =
        layout->frame.bytecode_index ? read_u32(walker->address + layout->frame.bytecode_index) : 0;
    const uint64_t copies = copy ? read_u64(walker->code + layout->code.bytecode_copies) : 0;

    return python_offset(layout, walker->instruction,
                         copy ? read_u64(PYTHON_BYTECODE_COPY(copies, copy))
                              : walker->code + layout->code.bytecode);
}
