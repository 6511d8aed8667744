#include "base/protobuf.h"

#include <string.h>

enum wire_type { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };

static void put_tag(GString *out, unsigned field, enum wire_type type)
{
    pb_put_bare(out, field << 3 | type);
}

void pb_put_number(GString *out, unsigned field, uint64_t number)
{
    put_tag(out, field, VARINT);
    pb_put_bare(out, number);
}

void pb_put_nonzero(GString *out, unsigned field, uint64_t number)
{
    if (number)
        pb_put_number(out, field, number);
}

void pb_put_fixed64(GString *out, unsigned field, const void *eight_bytes)
{
    put_tag(out, field, FIXED64);
    g_string_append_len(out, eight_bytes, 8);
}

void pb_put_bytes(GString *out, unsigned field, const void *bytes, size_t size)
{
    put_tag(out, field, DELIMITED);
    pb_put_bare(out, size);
    g_string_append_len(out, bytes, (gssize)size);
}

void pb_put_text(GString *out, unsigned field, const char *text)
{
    pb_put_bytes(out, field, text, strlen(text));
}

size_t pb_begin(GString *out, unsigned field)
{
    put_tag(out, field, DELIMITED);
    g_string_append_c(out, 0); /* room for a length below 128 */
    return out->len;
}

void pb_end(GString *out, size_t begun)
{
    size_t length = out->len - begun, last = begun - 1;

    for (; length >= 0x80; length >>= 7)
        g_string_insert_c(out, (gssize)last++, (char)(length | 0x80));
    out->str[last] = (char)length;
}

uint64_t pb_take_bare(struct pb_input *input)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64 && input->next < input->end; shift += 7) {
        number |= (uint64_t)(*input->next & 0x7f) << shift;
        if (*input->next++ < 0x80)
            return number;
    }
    input->bad = true;
    return 0;
}

/* Nearly every tag and length is one byte. */
static inline uint64_t take_small(struct pb_input *input)
{
    return input->next < input->end && *input->next < 0x80 ? *input->next++ : pb_take_bare(input);
}

static struct pb_input take_bytes(struct pb_input *input, uint64_t size)
{
    const uint8_t *start = input->next;

    if (size > pb_left(input))
        input->bad = true;
    else
        input->next += size;
    return (struct pb_input){start, input->next, false};
}

bool pb_take_field(struct pb_input *input, struct pb_field *field)
{
    if (!pb_left(input) || input->bad)
        return false;

    const uint64_t tag = take_small(input);
    const enum wire_type type = tag & 7;
    *field = (struct pb_field){.id = tag >> 3, .body = {input->next, input->next, false}};
    if (type == VARINT) {
        field->number = take_small(input);
    } else if (type == DELIMITED) {
        field->body = take_bytes(input, take_small(input));
    } else if (type == FIXED64 || type == FIXED32) {
        const struct pb_input bits = take_bytes(input, type == FIXED64 ? 8 : 4);
        memcpy(&field->number, bits.next, pb_left(&bits));
    } else {
        input->bad = true;
    }
    return !input->bad;
}
