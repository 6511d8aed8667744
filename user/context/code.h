/* What is known of a Python code object: its names, its lines, and what it means for a context. */
#pragma once

#include "context/line_table.h"
#include "decode/python_package.h"

#include <glib.h>

struct code {
    char *file, *function;             /* GRefStrings */
    struct line_table lines;           /* its `minor` is 0 until the first look-up */
    bool is_users;                     /* neither the standard library's nor the package's */
    const struct phase_marker *marker; /* or NULL */

    /* The last look-up. Outer frames stay at one instruction, in long functions. */
    int32_t last_offset;
    uint32_t last_line;
};

struct code_decoder *code_decoder_new(const struct python_package *package);
void code_decoder_free(struct code_decoder *decoder);

/* From the `size` bytes of a RECORD_CODE. NULL if they are not whole. */
struct code *code_decode(const struct code_decoder *decoder, const struct python_code *sent,
                         size_t size);
void code_free(struct code *code);

/* As line_table_find(), for this version of Python. */
uint32_t code_line_at(struct code *code, int32_t offset, unsigned minor);
