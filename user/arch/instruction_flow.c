#include "arch/instruction_flow.h"

#include "arch/instruction.h"

#include <string.h>

#define MEMO_BITS 13

/* A cache of decoded instructions: compiled code is repetitive, and the same bytes always decode
 * alike. */
struct memo {
    uint8_t length, flow;
    int8_t condition;
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
};

static enum insn_flow flow_of(const ZydisDecodedInstruction *is)
{
    switch (is->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return INSN_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return INSN_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return is->raw.imm[0].is_relative ? INSN_JUMP : INSN_INDIRECT;
    case ZYDIS_CATEGORY_RET:
        return INSN_RETURN;
    default:
        return is->mnemonic == ZYDIS_MNEMONIC_UD2 || is->mnemonic == ZYDIS_MNEMONIC_INT3
                   ? INSN_TRAP
                   : INSN_STRAIGHT;
    }
}

static struct memo *thread_memos(void)
{
    static GPrivate memos = G_PRIVATE_INIT(g_free);

    if (!g_private_get(&memos))
        g_private_set(&memos, g_new0(struct memo, 1 << MEMO_BITS));
    return g_private_get(&memos);
}

static unsigned memo_index(const uint8_t *bytes, size_t size)
{
    uint32_t head = 0;

    if (size >= sizeof head)
        memcpy(&head, bytes, sizeof head);
    return head * UINT32_C(2654435761) >> (32 - MEMO_BITS);
}

/* Returns the instruction's length, or 0 if the bytes are not one. */
static unsigned decode_flow(const ZydisDecoder *decoder, struct memo *memo, const uint8_t *bytes,
                            size_t size, struct instruction_flow *insn)
{
    struct instruction instruction;
    const ZydisDecodedInstruction *is = &instruction.is;

    if (memo->length && memo->length <= size && memcmp(memo->bytes, bytes, memo->length) == 0) {
        insn->flow = memo->flow;
        insn->condition = memo->condition;
        return memo->length;
    }
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(decoder, NULL, bytes, size, &instruction.is)))
        return 0;
    insn->flow = flow_of(is);
    insn->condition = (int8_t)instruction_condition(&instruction);
    if (is->raw.imm[0].is_relative) {
        insn->target = insn->address + is->length + is->raw.imm[0].value.u;
    } else {
        *memo = (struct memo){is->length, insn->flow, .condition = insn->condition};
        memcpy(memo->bytes, bytes, is->length);
    }
    return is->length;
}

size_t instruction_flow_decode(const uint8_t *bytes, size_t size, uint64_t address,
                               struct instruction_flow *insns)
{
    struct memo *memos = thread_memos();
    ZydisDecoder decoder;
    size_t count = 0;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = 0; at < size; count++) {
        insns[count] = (struct instruction_flow){.address = address + at};
        const unsigned length = decode_flow(&decoder, &memos[memo_index(bytes + at, size - at)],
                                            bytes + at, size - at, &insns[count]);
        if (!length)
            return 0;
        at += length;
    }
    return count;
}
