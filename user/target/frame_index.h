/* .eh_frame_hdr, in the one encoding that linkers write: a sorted table of 32-bit offsets. */
#pragma once

#include <dwarf.h>
#include <stdbool.h>
#include <stdint.h>

struct frame_index {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    int32_t eh_frame;
    uint32_t count;
};

struct frame_index_entry {
    int32_t function, description;
};

static inline bool frame_index_is_usual(const struct frame_index *index)
{
    return index->version == 1 && index->pointer_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
           index->count_encoding == DW_EH_PE_udata4 &&
           index->table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}
