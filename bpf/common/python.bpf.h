/* Gives the id of the current thread's Python stack: a hash of its frames. A stack with a new id is
 * sent to the reader, after any of its code objects that are new too. They are copied here, while
 * their frames keep them alive.
 *
 * The work is in global functions, which the verifier checks once however often they are called. */
#pragma once

#include "common/python_frames.bpf.h"
#include "common/text.bpf.h"

/* A frame that marks a call from C takes a step too. */
#define MAX_STEPS (2 * PYTHON_MAX_FRAMES)

static long hash_frame(uint32_t index __attribute__((unused)), struct python_walk *walk)
{
    struct tt_walker *walker = walk->walker;

    if (!walk_step(walker, walk->python))
        return 1;
    if (!walker->code)
        return 0;
    walker->hash = python_mix(python_mix(walker->hash, walker->code), walker->instruction);
    if (walker->layer)
        walker->hash = python_mix(python_mix(walker->hash, walker->layer), walker->layer_type);
    return ++walker->count == PYTHON_MAX_FRAMES;
}

/* Sets the walker's hash and its count of frames. */
__noinline int tt_hash_stack(struct tt_walker *walker, struct tt_interpreter *python)
{
    struct python_walk walk = {walker, python};

    if (!walker || !python)
        return 0;
    walk_start(walker);
    walker->hash = python->seed;
    walker->count = 0;
    bpf_loop(MAX_STEPS, hash_frame, &walk, 0);
    return 0;
}

__noinline int tt_walk_step(struct tt_walker *walker, struct tt_interpreter *python)
{
    return walker && python && walk_step(walker, python);
}

/* ---- Sending ------------------------------------------------------------------------------- */

/* A record that is being written. */
struct definition {
    struct python_walk walk;
    struct bpf_dynptr memory;
};

/* Reserves the record, and writes the first `head` bytes of the walker's draft. */
static __always_inline bool definition_begin(struct definition *definition, uint8_t type,
                                             const uint32_t head, uint32_t rest)
{
    struct tt_walker *walker = definition->walk.walker;

    walker->envelope.type = type;
    walker->envelope.size = head + rest;
    walker->written = sizeof walker->envelope + head;
    if (bpf_ringbuf_reserve_dynptr(&tt_events, walker->written + rest, 0, &definition->memory)) {
        bpf_ringbuf_discard_dynptr(&definition->memory, BPF_RB_NO_WAKEUP);
        return false;
    }
    bpf_dynptr_write(&definition->memory, 0, &walker->envelope, sizeof walker->envelope + head, 0);
    return true;
}

/* These take the id by value, since Linux 6.1 refuses a key in a global function's argument. */
static __always_inline bool was_sent(uint64_t id)
{
    return bpf_map_lookup_elem(&tt_python_sent, &id);
}

static __always_inline void mark_as_sent(uint64_t id)
{
    bpf_map_update_elem(&tt_python_sent, &id, &id, BPF_ANY);
}

static long copy_piece(uint32_t index __attribute__((unused)), struct definition *definition)
{
    struct tt_walker *walker = definition->walk.walker;
    const uint64_t size = AT_MOST(walker->left, WINDOW_BYTES);

    walker->window_size = 0; /* its bytes are borrowed */
    read_target(walker->bytes, size, walker->copied_address);
    bpf_dynptr_write(&definition->memory, walker->written, walker->bytes, size, 0);
    walker->copied_address += size;
    walker->written += size;
    walker->left -= size;
    return 0;
}

static __always_inline void definition_copy(struct definition *definition, uint64_t address,
                                            uint32_t size)
{
    struct tt_walker *walker = definition->walk.walker;

    walker->copied_address = address;
    walker->left = size;
    bpf_loop((size + WINDOW_BYTES - 1) / WINDOW_BYTES, copy_piece, definition, 0);
}

__noinline int tt_locate_text(struct tt_walker *walker, struct tt_interpreter *python,
                              struct python_text *text, uint32_t field)
{
    if (!walker || !python || !text)
        return 0;
    const uint64_t object = read_u64(walker->code + field);

    read_target(&walker->text_head, sizeof walker->text_head, object + python->layout.object_size);
    python_locate_text(text, &python->layout, object, &walker->text_head);
    return 0;
}

static __always_inline bool is_in_layer_file(const struct python_text *file,
                                             const struct tt_interpreter *python)
{
    const uint64_t start = file->address + file->size - python->layer_file_length * file->width;
    uint32_t differences = 0;

    for (uint64_t i = 0; i < PYTHON_NAME_BYTES && i < python->layer_file_length; i++)
        differences |= (uint8_t)(read_u32(start + i * file->width) ^ python->layer_file[i]);
    return !differences;
}

/* Notes the code in the draft if it is the function through which layers are called. */
__noinline int tt_note_layer_call(struct tt_walker *walker, struct tt_interpreter *python)
{
    if (!walker || !python)
        return 0;
    const struct python_code *code = &walker->draft.code;
    uint64_t *name = walker->name;
    uint32_t rank = 0;

    name[0] = name[1] = name[2] = 0;
    read_target(name, AT_MOST(code->name.size, PYTHON_NAME_BYTES), code->name.address);
    for (int i = 0; i < PYTHON_LAYER_CALLS; i++) {
        const uint64_t *call = python->layer_calls[i];
        if (!((name[0] ^ call[0]) | (name[1] ^ call[1]) | (name[2] ^ call[2])))
            rank = PYTHON_LAYER_CALLS - i;
    }
    if (rank > python->layer_rank && is_in_layer_file(&code->file, python)) {
        python->layer_rank = rank;
        python->layer_code = walker->code;
    }
    return 0;
}

/* Guards against a build whose frames are not laid out as its version's. */
static __always_inline bool is_code(struct tt_walker *walker, const struct python_layout *layout)
{
    const uint64_t type = read_u64(walker->code + PYTHON_TYPE(layout));

    walker->name[0] = 0;
    read_target(walker->name, sizeof "code", read_u64(type + PYTHON_TYPE_NAME(layout)));
    return walker->name[0] == *(const uint32_t *)"code";
}

/* Fills in the draft from the code of the walker's frame. False if that is no code object. */
__noinline int tt_describe_code(struct tt_walker *walker, struct tt_interpreter *python)
{
    if (!walker || !python || !is_code(walker, &python->layout))
        return false;
    const struct python_layout *layout = &python->layout;
    struct python_code *code = &walker->draft.code;

    code->id = code_id(python, walker->code);
    *code_seen(python, code->id) = true;
    tt_locate_text(walker, python, &code->file, layout->code.file);
    tt_locate_text(walker, python, &code->name, layout->code.name);
    tt_note_layer_call(walker, python);
    code->first_line = (int32_t)read_u32(walker->code + layout->code.first_line);
    walker->line_table = read_u64(walker->code + layout->code.line_table);

    const uint64_t table_size = read_u64(walker->line_table + PYTHON_LENGTH(layout));
    code->line_table_size = table_size <= PYTHON_MAX_LINE_TABLE ? table_size : 0;
    return true;
}

/* Sends the code in the draft. False on failure. */
__noinline int tt_send_code(struct tt_walker *walker, struct tt_interpreter *python)
{
    if (!walker || !python)
        return false;
    struct definition definition = {.walk = {walker, python}};
    const struct python_code *code = &walker->draft.code;

    if (!definition_begin(&definition, RECORD_CODE, sizeof *code,
                          code->file.size + code->name.size + code->line_table_size))
        return false;
    definition_copy(&definition, code->file.address, code->file.size);
    definition_copy(&definition, code->name.address, code->name.size);
    definition_copy(&definition, walker->line_table + PYTHON_BYTES(&python->layout),
                    code->line_table_size);
    bpf_ringbuf_submit_dynptr(&definition.memory, BPF_RB_NO_WAKEUP);
    mark_as_sent(code->id);
    return true;
}

static long send_code_of_frame(uint32_t index __attribute__((unused)), struct python_walk *walk)
{
    struct tt_walker *walker = walk->walker;

    if (!tt_walk_step(walker, walk->python))
        return 1;
    walker->failed =
        walker->code && !was_sent(code_id(walk->python, walker->code)) &&
        !(tt_describe_code(walker, walk->python) && tt_send_code(walker, walk->python));
    return walker->failed;
}

/* Fills in the draft from the walker's frame. */
__noinline int tt_describe_frame(struct tt_walker *walker, struct tt_interpreter *python)
{
    if (!walker || !python)
        return 0;
    struct python_frame *frame = &walker->draft.frame;

    frame->code_id = code_id(python, walker->code);
    frame->offset = walk_offset(walker, &python->layout);
    frame->layer = walker->layer;
    frame->layer_type = walker->layer_type;
    frame->layer_class[0] = 0;
    if (walker->layer)
        read_text(frame->layer_class, sizeof frame->layer_class,
                  read_u64(walker->layer_type + PYTHON_TYPE_NAME(&python->layout)));
    return 0;
}

static long write_frame(uint32_t index __attribute__((unused)), struct definition *definition)
{
    struct tt_walker *walker = definition->walk.walker;

    if (!walker->count || !tt_walk_step(walker, definition->walk.python))
        return 1;
    if (!walker->code)
        return 0;
    tt_describe_frame(walker, definition->walk.python);
    bpf_dynptr_write(&definition->memory, walker->written, &walker->draft.frame,
                     sizeof walker->draft.frame, 0);
    walker->written += sizeof walker->draft.frame;
    walker->count--;
    return 0;
}

/* Sends the stack that was just hashed. False on failure. */
__noinline int tt_send_stack(struct tt_walker *walker, struct tt_interpreter *python)
{
    if (!walker || !python)
        return false;
    struct definition definition = {.walk = {walker, python}};
    struct python_stack *stack = &walker->draft.stack;

    stack->id = walker->hash;
    stack->epoch = python->epoch;
    stack->layout = python->layout;
    if (!definition_begin(&definition, RECORD_STACK, sizeof *stack,
                          walker->count * sizeof(struct python_frame)))
        return false;
    walk_start(walker);
    bpf_loop(MAX_STEPS, write_frame, &definition, 0);
    if (walker->count) { /* another thread has changed the frames */
        bpf_ringbuf_discard_dynptr(&definition.memory, BPF_RB_NO_WAKEUP);
        return false;
    }
    /* The reader looks up the layers' names in the process, so wake it while they are alive. */
    bpf_ringbuf_submit_dynptr(&definition.memory, BPF_RB_FORCE_WAKEUP);
    mark_as_sent(walker->hash);
    return true;
}

/* 0 if the thread has no Python frames, or they could not be sent. */
__noinline uint64_t tt_python_stack(uint32_t pid, uint64_t crowded_bytes)
{
    struct python_walk walk = {.python = bpf_map_lookup_elem(&tt_interpreters, &pid)};

    if (!walk.python)
        return 0;
    struct tt_walker *walker = walk.walker = bpf_task_storage_get(
        &tt_walkers, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!walker || !walk_find_thread(&walk))
        return 0;
    tt_hash_stack(walker, walk.python);
    if (was_sent(walker->hash))
        return walker->hash;
    if (!walker->count || ring_fill() > crowded_bytes)
        return 0;

    walker->envelope.pid = pid;
    walk_start(walker);
    bpf_loop(MAX_STEPS, send_code_of_frame, &walk, 0);
    if (walker->failed)
        return 0;
    tt_hash_stack(walker, walk.python); /* again, as new code may have shown which are layers */
    return tt_send_stack(walker, walk.python) ? walker->hash : 0;
}

static __always_inline uint64_t python_stack(const struct hit *hit)
{
    return tt_fixed_filter.python ? tt_python_stack(hit->who.pid, hit->control->crowded_bytes) : 0;
}
