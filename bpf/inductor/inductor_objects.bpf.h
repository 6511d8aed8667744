/* Reads what torch.compile's functions are given: Python's frames, code objects and tensors. */
#pragma once

#include "inductor/inductor.h"
#include "torch/torch_tensors.bpf.h"

/* Offsets from the end of an object's PyObject, the same in all versions. */
#define TYPE_BASIC_SIZE 16
#define TYPE_BASE 240
#define LIST_ITEMS 8
#define DICT_KEYS 16

#define CODE_KEYWORD_ONLY 8 /* from the count of other arguments */
#define CODE_HAS_VARARGS 4
#define CODE_HAS_KEYWORDS 8

#define MAX_BASES 8
#define MAX_NESTING 4

/* A tensor object ends with its TensorImpl and two kinds of hooks. */
#define IMPL_FROM_END 24

/* Pointers to objects that are yet to be looked at. */
struct object_run {
    uint64_t next, count, stride;
};

/* A walk through a call's arguments, and through the tuples, lists and dicts among them. */
struct object_walk {
    struct tt_inductor_process process;
    struct object_run runs[MAX_NESTING];
    uint64_t depth;
    uint64_t base; /* of the last object that was classified */
    char name[48];
};

enum object_kind {
    OBJECT_OTHER,
    OBJECT_TENSOR,
    OBJECT_TUPLE,
    OBJECT_LIST,
    OBJECT_DICT,
    OBJECT_STR,
    OBJECT_CODE
};

#define NAME_IS(walk, text) \
    ({ \
        static const char wanted[] = text; \
        !bpf_strncmp((walk)->name, sizeof wanted, wanted); \
    })

/* By the name of the class, among the object's own and its bases, that derives from `object`. */
__noinline int tt_object_kind(struct object_walk *walk, uint64_t object)
{
    if (!walk || !object || !walk->process.python.object_size)
        return OBJECT_OTHER;
    const struct python_layout *python = &walk->process.python;
    uint64_t type = read_u64(object + PYTHON_TYPE(python));

    walk->base = 0;
    for (uint32_t i = 0; i < MAX_BASES; i++) {
        const uint64_t base = read_u64(type + python->object_size + TYPE_BASE);
        if (!base)
            break;
        walk->base = type;
        type = base;
    }
    if (!read_text(walk->name, sizeof walk->name, read_u64(walk->base + PYTHON_TYPE_NAME(python))))
        return OBJECT_OTHER;
    return NAME_IS(walk, "torch._C.TensorBase") ? OBJECT_TENSOR
           : NAME_IS(walk, "tuple")             ? OBJECT_TUPLE
           : NAME_IS(walk, "list")              ? OBJECT_LIST
           : NAME_IS(walk, "dict")              ? OBJECT_DICT
           : NAME_IS(walk, "str")               ? OBJECT_STR
           : NAME_IS(walk, "code")              ? OBJECT_CODE
                                                : OBJECT_OTHER;
}

/* The end of the fixed part of the object that was just classified. */
static __always_inline uint64_t object_end(const struct object_walk *walk, uint64_t object)
{
    return object + read_u64(walk->base + walk->process.python.object_size + TYPE_BASIC_SIZE);
}

/* Each of a dict's entries ends with its value. Before 3.11 their header was another, and a dict of
 * attributes keeps its values apart; both count as empty. */
static __always_inline struct object_run dict_values(const struct python_layout *python,
                                                     uint64_t dict)
{
    const uint64_t keys = read_u64(dict + python->object_size + DICT_KEYS);
    struct python_dict_keys head;

    if (python->minor < 11 || read_u64(dict + python->object_size + DICT_KEYS + 8) ||
        !read_target(&head, sizeof head, keys))
        return (struct object_run){0};
    const uint64_t stride = head.has_only_strings ? 16 : 24;
    const uint64_t entries = keys + sizeof head + (UINT64_C(1) << head.index_bytes_log2 % 64);
    return (struct object_run){entries + stride - 8, head.count, stride};
}

/* Makes the items of a container, which was just classified, the next to be looked at. */
__noinline int tt_enter_object(struct object_walk *walk, uint64_t object, int kind)
{
    if (!walk || walk->depth >= MAX_NESTING)
        return 0;
    const struct python_layout *python = &walk->process.python;
    struct object_run *run = &walk->runs[AT_MOST(walk->depth, MAX_NESTING - 1)];

    walk->depth++;
    if (kind == OBJECT_DICT) {
        *run = dict_values(python, object);
        return 0;
    }
    run->next = kind == OBJECT_TUPLE ? object_end(walk, object)
                                     : read_u64(object + python->object_size + LIST_ITEMS);
    run->count = read_u64(object + PYTHON_LENGTH(python));
    run->stride = 8;
    return 0;
}

static __always_inline void walk_array(struct object_walk *walk, uint64_t array, uint64_t count)
{
    walk->runs[0] = (struct object_run){array, count, 8};
    walk->depth = 1;
}

/* Looks at one more object, and adds it to the draft if it is a tensor and `is_wanted`. */
__noinline int tt_walk_object(struct object_walk *walk, struct tt_torch_draft *draft,
                              bool is_wanted)
{
    if (!walk || !draft)
        return 0;
    struct object_run *run = &walk->runs[AT_MOST(walk->depth - 1, MAX_NESTING - 1)];
    if (!run->count) {
        walk->depth--;
        return 0;
    }
    const uint64_t object = is_wanted ? read_u64(run->next) & ~REFERENCE_TAGS : 0;
    const int kind = tt_object_kind(walk, object);

    run->next += run->stride;
    run->count--;
    if (kind == OBJECT_TENSOR)
        tt_add_tensor(draft, read_u64(object_end(walk, object) - IMPL_FROM_END));
    else if (kind >= OBJECT_TUPLE && kind <= OBJECT_DICT)
        tt_enter_object(walk, object, kind);
    return 0;
}

struct tensor_search {
    struct object_walk *walk;
    struct tt_torch_draft *draft;
    const struct tt_inductor_kernel *kernel; /* or NULL, for every tensor */
    uint64_t use;
};

static long search_next(uint32_t index, struct tensor_search *search)
{
    if (!search->walk->depth)
        return 1;
    tt_walk_object(search->walk, search->draft,
                   !search->kernel ||
                       search->kernel->uses[AT_MOST(index, INDUCTOR_MAX_OBJECTS - 1)] &
                           search->use);
    return 0;
}

/* Adds the tensors of a walk that has been started; of a kernel's, those that it uses so. */
static __always_inline void add_tensors(struct object_walk *walk, struct tt_torch_draft *draft,
                                        const struct tt_inductor_kernel *kernel, uint64_t use)
{
    struct tensor_search search = {walk, draft, kernel, use};

    bpf_loop(INDUCTOR_MAX_OBJECTS, search_next, &search, 0);
    draft->call.cut |= walk->depth ? CUT_TENSORS : 0;
}

/* The text is empty unless the object is a str. */
__noinline int tt_copy_str(struct object_walk *walk, struct inductor_text *copy, uint64_t object)
{
    struct python_text_head head;
    struct python_text text;

    if (!walk || !copy)
        return 0;
    copy->size = 0;
    if (tt_object_kind(walk, object) != OBJECT_STR ||
        !read_target(&head, sizeof head, object + walk->process.python.object_size))
        return 0;
    python_locate_text(&text, &walk->process.python, object, &head);
    const uint64_t size = AT_MOST(text.size, sizeof copy->characters);
    copy->width = text.width;
    copy->size = read_target(copy->characters, size, text.address) ? size : 0;
    return 0;
}

/* Starts the draft's details with the function of a frame that has not yet run, and the walk with
 * its arguments. */
__noinline int tt_describe_function(struct object_walk *walk, struct tt_torch_draft *draft,
                                    uint64_t frame)
{
    if (!walk || !draft)
        return 0;
    const struct python_layout *python = &walk->process.python;
    struct inductor_function *function = (void *)draft->details;
    const uint64_t code = read_u64(frame + python->frame.code) & ~REFERENCE_TAGS;

    function->name.size = function->file.size = 0;
    function->is_backward = false;
    function->label[0] = 0;
    draft->size = draft->first_tensor = sizeof *function;
    walk->depth = 0;
    if (tt_object_kind(walk, code) != OBJECT_CODE)
        return 0;
    tt_copy_str(walk, &function->name, read_u64(code + python->code.name));
    tt_copy_str(walk, &function->file, read_u64(code + python->code.file));
    function->first_line = (int32_t)read_u32(code + python->code.first_line);

    const uint32_t flags = read_u32(code + python->code.flags);
    walk_array(walk, frame + python->frame.locals,
               read_u32(code + python->code.arguments) +
                   read_u32(code + python->code.arguments + CODE_KEYWORD_ONLY) +
                   !!(flags & CODE_HAS_VARARGS) + !!(flags & CODE_HAS_KEYWORDS));
    return 0;
}
