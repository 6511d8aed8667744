/* What BPF and user/context agree on: where CPython keeps things, and the records that describe a
 * stack and a code object when they are first seen. */
#pragma once

#include "common/shared.h"

#define PYTHON_MAX_FRAMES 512
#define PYTHON_MAX_CHARACTERS 4096 /* of a file's or a function's name */
#define PYTHON_CLASS_BYTES 68      /* of a class's name */
#define PYTHON_MAX_LINE_TABLE (256 << 10)
#define PYTHON_KNOWN_STACKS 16384 /* that BPF remembers having sent; likewise code objects */

/* glibc keeps the values of a thread's first pthread keys here, from its thread pointer. */
#define FIRST_KEY_SLOT 0x318
#define KEY_SLOT_BYTES 16
#define KEY_SLOTS 32

#define FIRST_SHIM_OWNER 3 /* from here up, a frame only marks a call from C */
#define REFERENCE_TAGS 3   /* low bits that 3.14 keeps in a frame's pointers */

/* Byte offsets in the structs of one version of CPython. A field that it lacks is 0. */
struct python_layout {
    uint8_t minor;
    uint8_t object_size; /* of a PyObject, which is larger in a free-threaded build */
    struct {
        uint16_t thread_id, chunk;
        uint8_t frame;
        uint8_t in_cframe; /* in 3.11 and 3.12, `frame` leads to a struct that has it here */
    } state;
    struct {
        uint16_t locals;
        uint8_t previous, code, instruction, owner;
        uint8_t bytecode_index; /* of the thread's own copy of the bytecode */
        uint8_t size;           /* that holds all these fields; in 3.9 and 3.10, but for `locals` */
    } frame;
    struct {
        uint8_t file, name, line_table, first_line, bytecode, bytecode_copies;
        uint8_t arguments, flags; /* co_argcount and co_flags */
    } code;
    struct {
        uint8_t ascii, other; /* the characters */
        uint8_t kind_bit;     /* in the word of flags */
    } text;
};

/* These follow from the size of a PyObject. */
#define PYTHON_TYPE(layout) ((layout)->object_size - 8)
#define PYTHON_LENGTH(layout) ((layout)->object_size)
#define PYTHON_TYPE_NAME(layout) ((layout)->object_size + 8)
#define PYTHON_BYTES(layout) ((layout)->object_size + 16)

/* Where the address of one copy of a bytecode is. Their array starts with its size. */
#define PYTHON_BYTECODE_COPY(copies, index) ((copies) + 8 * ((index) + 1))

static inline __attribute__((always_inline)) bool
python_has_cframe(const struct python_layout *layout)
{
    return layout->minor == 11 || layout->minor == 12;
}

/* Where a frame's instruction is in its bytecode, in bytes. */
static inline __attribute__((always_inline)) int32_t
python_offset(const struct python_layout *layout, uint64_t instruction, uint64_t bytecode)
{
    if (layout->minor < 11)
        return (int32_t)instruction * (layout->minor == 9 ? 1 : 2);
    return (int32_t)(instruction - bytecode);
}

/* What follows the PyObject in a str. */
struct python_text_head {
    uint64_t length, hash;
    uint32_t flags;
};

/* The characters of a str. */
struct python_text {
    uint64_t address;
    uint32_t size;  /* in bytes; 0 if they are unknown */
    uint32_t width; /* of each: 1, 2 or 4 bytes */
};

static inline __attribute__((always_inline)) void
python_locate_text(struct python_text *text, const struct python_layout *layout, uint64_t object,
                   const struct python_text_head *head)
{
    const uint32_t flags = head->flags >> (layout->text.kind_bit & 31);
    const bool compact = flags & 8, ascii = flags & 16;
    const uint64_t length =
        head->length < PYTHON_MAX_CHARACTERS ? head->length : PYTHON_MAX_CHARACTERS;

    text->address = object + (ascii ? layout->text.ascii : layout->text.other);
    text->width = flags & 7;
    text->size = compact ? length * text->width : 0;
}

/* From 3.11 on, what lies before a dict's table of indices and its entries. */
struct python_dict_keys {
    uint64_t references;
    uint8_t slots_log2, index_bytes_log2, has_only_strings;
    uint32_t version;
    uint64_t usable, count;
};

#define PYTHON_LAYER_CALLS 2
#define PYTHON_NAME_BYTES 24
#define PYTHON_SEEN_SLOTS 4096

/* One for each process that runs Python. */
struct tt_interpreter {
    struct python_layout layout;
    uint64_t epoch; /* tells this process's addresses from any other's */
    uint64_t seed;  /* of the stacks' hashes; it changes when a code object in one may be freed */

    /* See struct python_package. Unused bytes are 0. */
    uint64_t layer_calls[PYTHON_LAYER_CALLS][PYTHON_NAME_BYTES / 8];
    char layer_file[PYTHON_NAME_BYTES];
    uint32_t layer_file_length;

    /* What BPF has found. */
    uint32_t state_slot;                /* a thread's state is this far from its thread pointer */
    uint64_t layer_code;                /* of the best of `layer_calls` so far */
    uint32_t layer_rank;                /* how many of `layer_calls` are worse, plus 1 */
    bool seen_codes[PYTHON_SEEN_SLOTS]; /* by a hash of the address */
};

static inline __attribute__((always_inline)) uint64_t python_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* The payload of a RECORD_CODE: this, then the two texts and the line table. */
struct python_code {
    uint64_t id;
    struct python_text file, name;
    uint32_t line_table_size;
    int32_t first_line;
};

struct python_frame {
    uint64_t code_id;
    uint64_t layer, layer_type; /* addresses; 0 unless the frame is the call of a layer */
    int32_t offset;             /* of its instruction in the bytecode, in bytes */
    char layer_class[PYTHON_CLASS_BYTES];
};

/* The payload of a RECORD_STACK: this, then its frames from the innermost. It comes after the
 * records of its code objects. */
struct python_stack {
    uint64_t id, epoch;
    struct python_layout layout;
};
