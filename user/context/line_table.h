/* Decodes the tables in which code objects give the line of each instruction. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct line_table {
    unsigned minor; /* of the Python that made it */
    int32_t first_line;
    const uint8_t *bytes; /* untrusted */
    size_t size;
};

/* `offset` is in bytes of bytecode, and negative before the code has started. 0 if the instruction
 * has no line. */
uint32_t line_table_find(const struct line_table *table, int32_t offset);
