/* Reading a string of the target. */
#pragma once

#include "common/ring.bpf.h"

/* The size of what was copied, with its NUL; `size` if the text may be longer, and 0 if the target
 * has none there. The helper cannot fault a page in, so after a failure both ends are touched. */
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
