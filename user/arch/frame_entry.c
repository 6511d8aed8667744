#include "arch/frame_entry.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <glib.h>

#define MAX_REGISTER 255
#define MAX_REMEMBERED 64
#define MAX_EXPRESSION_BYTES 255
#define MAX_NUMBER_BYTES 10

#define SHORT_FORM_BITS 0xc0 /* of an instruction whose other bits are an operand */

static const unsigned char identity[EI_NIDENT] = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};

/* r is a register, n any number, e an expression, and a digit that many bytes. */
static const char *const operands[DW_CFA_restore + 1] = {
    [DW_CFA_nop] = "",
    [DW_CFA_advance_loc] = "",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset] = "n",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_restore] = "",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rr",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_def_cfa_expression] = "e",
    [DW_CFA_expression] = "re",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "re",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
};

struct bytes {
    const uint8_t *next, *end;
};

static bool skip(struct bytes *bytes, uint64_t size)
{
    if (size > (uint64_t)(bytes->end - bytes->next))
        return false;
    bytes->next += size;
    return true;
}

static bool read_number(struct bytes *bytes, uint64_t *number)
{
    *number = 0;
    for (unsigned i = 0; i < MAX_NUMBER_BYTES && bytes->next < bytes->end; i++) {
        *number |= (uint64_t)(*bytes->next & 0x7f) << 7 * i;
        if (!(*bytes->next++ & 0x80))
            return true;
    }
    return false;
}

static bool skip_operand(struct bytes *bytes, char form)
{
    uint64_t number;

    if (g_ascii_isdigit(form))
        return skip(bytes, form - '0');
    if (!read_number(bytes, &number))
        return false;
    if (form == 'e')
        return number <= MAX_EXPRESSION_BYTES && skip(bytes, number);
    return form == 'n' || number <= MAX_REGISTER;
}

static bool are_modest(struct bytes instructions)
{
    for (int remembered = 0; instructions.next < instructions.end;) {
        const uint8_t byte = *instructions.next++, code = byte & SHORT_FORM_BITS ?: byte;
        remembered += (code == DW_CFA_remember_state) - (code == DW_CFA_restore_state);
        if (!operands[code] || remembered < 0 || remembered > MAX_REMEMBERED)
            return false;
        for (const char *form = operands[code]; *form; form++)
            if (!skip_operand(&instructions, *form))
                return false;
    }
    return true;
}

/* 0 for an encoding that linkers do not write. */
static unsigned pointer_size(uint8_t encoding)
{
    switch (encoding & ~(DW_EH_PE_indirect | DW_EH_PE_pcrel)) {
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4:
        return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return 8;
    default:
        return 0;
    }
}

/* The size of the addresses in entries that have this common part (CIE); 0 if it is unknown. */
static unsigned address_size(const Dwarf_CIE *common)
{
    unsigned size = pointer_size(DW_EH_PE_absptr);

    if (*common->augmentation != 'z')
        return *common->augmentation ? 0 : size;
    struct bytes data = {common->augmentation_data,
                         common->augmentation_data + common->augmentation_data_size};
    for (const char *letter = common->augmentation + 1; *letter; letter++) {
        if (*letter == 'S')
            continue;
        if (!strchr("LPR", *letter) || !skip(&data, 1))
            return 0;
        const unsigned encoded = pointer_size(data.next[-1]);
        if (*letter == 'P' && !(encoded && skip(&data, encoded)))
            return 0;
        size = *letter == 'R' ? encoded : size;
    }
    return size;
}

static bool read_entry(Elf_Data *table, uint64_t offset, uint64_t limit, Dwarf_CFI_Entry *entry)
{
    Dwarf_Off end;

    return offset < table->d_size && !dwarf_next_cfi(identity, table, true, offset, &end, entry) &&
           end - offset <= limit;
}

static bool is_modest(Elf_Data *table, uint64_t offset)
{
    Dwarf_CFI_Entry own, shared;
    const Dwarf_CIE *common = &shared.cie;

    if (!read_entry(table, offset, MAX_ENTRY_BYTES, &own) || dwarf_cfi_cie_p(&own) ||
        !read_entry(table, own.fde.CIE_pointer, MAX_COMMON_BYTES, &shared) ||
        !dwarf_cfi_cie_p(&shared))
        return false;
    struct bytes rest = {own.fde.start, own.fde.end};
    const uint64_t size = address_size(common);

    /* The function's start and length come first, and then any augmentation. */
    return size && skip(&rest, 2 * size) && (!*common->augmentation || skip_operand(&rest, 'e')) &&
           common->return_address_register <= MAX_REGISTER && are_modest(rest) &&
           are_modest(
               (struct bytes){common->initial_instructions, common->initial_instructions_end});
}

bool frame_entries_are_modest(Elf_Data *table)
{
    Dwarf_CFI_Entry entry;

    for (Dwarf_Off offset = 0, next;; offset = next) {
        const int status = dwarf_next_cfi(identity, table, true, offset, &next, &entry);
        if (status)
            return status > 0; /* the end */
        if (!dwarf_cfi_cie_p(&entry) && !is_modest(table, offset))
            return false;
    }
}
