/* Follows autograd: the making of each node in the forward pass, and its run in backward. */
#pragma once

#include "torch/torch_tensors.bpf.h"

#define PYTHON_NODE_TYPE "N5torch8autograd6PyNodeE"
#define MAX_NODE_WORDS 128

/* A Node's number follows its count of references. In builds where it derives from
 * enable_shared_from_this, a pointer to itself comes before that count. */
static __always_inline uint64_t node_number(uint64_t node)
{
    return read_u64(node + (read_u64(node + 8) == node ? 24 : 16));
}

struct class_search {
    struct torch_node *described;
    const struct python_layout *layout;
    uint64_t node;
};

/* The node of an autograd.Function points to a Python object, whose class is named after the
 * function. Where that pointer is differs between builds. */
static long try_python_class(uint32_t word, struct class_search *search)
{
    char *name = search->described->python_class;
    const uint64_t object = read_u64(search->node + UINT64_C(8) * word);
    const uint64_t type = object ? read_u64(object + PYTHON_TYPE(search->layout)) : 0;
    const uint64_t text = type ? read_u64(type + PYTHON_TYPE_NAME(search->layout)) : 0;
    const uint64_t size = text ? read_text(name, TORCH_MAX_NAME, text) : 0;

    if (size > sizeof "Backward" &&
        *(const uint64_t *)&name[AT_MOST(size - sizeof "Backward", TORCH_MAX_NAME - 8)] ==
            *(const uint64_t *)"Backward")
        return 1;
    *name = 0;
    return 0;
}

__noinline int tt_describe_node(struct torch_node *described, uint64_t node, uint32_t pid)
{
    const uint64_t *python_type = (const uint64_t *)PYTHON_NODE_TYPE;

    if (!described)
        return 0;
    const uint64_t *type = (const uint64_t *)described->type;
    described->number = node_number(node);
    described->type[0] = described->python_class[0] = 0;
    /* A vtable is preceded by a pointer to the class's type_info, whose second word is its name. */
    read_text(described->type, sizeof described->type, read_u64(read_u64(read_u64(node) - 8) + 8));
    if (type[0] != python_type[0] || type[1] != python_type[1] || type[2] != python_type[2])
        return 0;

    const struct tt_interpreter *python = bpf_map_lookup_elem(&tt_interpreters, &pid);
    if (python)
        bpf_loop(MAX_NODE_WORDS, try_python_class,
                 &(struct class_search){described, &python->layout, node}, 0);
    return 0;
}

/* Engine::evaluate_function(graph_task, node, ...). The context of the operations inside comes from
 * it, so it is sent whatever the filter. */
static __always_inline void follow_node(const struct hit *hit, struct pt_regs *regs)
{
    struct tt_frame *frame;

    if (hit->site.role == SITE_EXIT) {
        frame = span_pop(hit, regs);
        if (frame)
            span_close(hit, frame, RECORD_CLOSE, 0);
        return;
    }
    frame = span_push(hit, regs, KIND_BACKWARD, 0);
    struct tt_torch_draft *draft = frame ? thread_draft() : NULL;
    if (!draft)
        return;
    frame->state = FRAME_WANTED;
    tt_describe_node(&draft->node, ARG3(regs), hit->who.pid);
    span_send(hit, frame, RECORD_OPEN, &draft->envelope, sizeof draft->node, sizeof draft->node);
    span_start(frame);
}

/* The exit of sequence_number::get_and_increment(), which gives a new node its number. */
static __always_inline void note_new_node(const struct hit *hit, struct pt_regs *regs)
{
    struct tt_torch_draft *draft = thread_draft();

    if (!draft)
        return;
    draft->envelope = envelope_for(hit, RECORD_POINT, 0);
    draft->envelope.call.result = register_at(regs, hit->site.result);
    draft->envelope.python_stack = python_stack(hit);
    record_send(hit, &draft->envelope, 0, false);
}
