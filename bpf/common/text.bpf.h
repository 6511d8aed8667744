/* Reading a string of the target. */
#pragma once

#include "common/ring.bpf.h"

/* Copies a string and gives its size with the NUL: `size` if it may be longer, 0 if it is
 * unreadable. bpf_probe_read_user_str() cannot fault a page in, so after a failure this touches
 * both ends and tries again. */
static __always_inline uint64_t read_text(char *to, const uint32_t size, uint64_t address)
{
    long copied = bpf_probe_read_user_str(to, size, (const void *)address);

    if (copied < 0 && address) {
        read_target(to, 1, address);
        read_target(to, 1, address + size - 1);
        copied = bpf_probe_read_user_str(to, size, (const void *)address);
    }
    return copied < 0 ? 0 : copied;
}

/* Writes `size` bytes of a buffer that holds `limit`, a constant. */
static __always_inline void put_text(struct record *record, uint32_t offset, char *text,
                                     uint64_t size, const uint32_t limit)
{
    record_put(record, offset, text, AT_MOST(size, limit));
}
