#include "event/values.h"

#include "base/text.h"
#include "event/elements.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct listing {
    GString *out;
    const struct tensor *tensor;
    enum values_style style;
    enum tt_dtype dtype;
    const char *next;
};

/* JSON has no number for NaN or an infinity, so there they are strings. */
static void append_word(GString *out, const char *word, enum values_style style)
{
    if (style == VALUES_JSON)
        text_append_json(out, word);
    else
        g_string_append(out, word);
}

void values_append_real(GString *out, double real, enum values_style style)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    if (isfinite(real))
        g_string_append(out, g_ascii_formatd(digits, sizeof digits,
                                             style == VALUES_JSON ? "%.17g" : "%g", real));
    else
        append_word(out, isnan(real) ? "nan" : real > 0 ? "inf" : "-inf", style);
}

/* 1+2j, or [1,2] in JSON. */
static void append_complex(const struct listing *listing, enum tt_dtype part)
{
    const double imaginary = element_real(part, listing->next + tt_dtype_size(part));
    const bool json = listing->style == VALUES_JSON;

    g_string_append(listing->out, json ? "[" : "");
    values_append_real(listing->out, element_real(part, listing->next), listing->style);
    g_string_append(listing->out, json ? "," : signbit(imaginary) && !isnan(imaginary) ? "" : "+");
    values_append_real(listing->out, imaginary, listing->style);
    g_string_append_c(listing->out, json ? ']' : 'j');
}

static void append_integer(const struct listing *listing)
{
    const unsigned size = tt_dtype_size(listing->dtype), unused_bits = (64 - 8 * size) % 64;
    uint64_t bits = 0;

    memcpy(&bits, listing->next, size);
    if (listing->dtype == TT_BOOL)
        g_string_append(listing->out, bits ? "true" : "false");
    else if (listing->dtype == TT_POINTER && listing->style != VALUES_JSON)
        g_string_append_printf(listing->out, "%#" PRIx64, bits);
    else if (listing->dtype <= TT_I8)
        text_append_signed(listing->out, (int64_t)(bits << unused_bits) >> unused_bits);
    else
        text_append_unsigned(listing->out, bits);
}

static void append_element(struct listing *listing)
{
    if (listing->dtype == TT_C64 || listing->dtype == TT_C128)
        append_complex(listing, listing->dtype == TT_C64 ? TT_F32 : TT_F64);
    else if (listing->dtype < TT_I64)
        values_append_real(listing->out, element_real(listing->dtype, listing->next),
                           listing->style);
    else
        append_integer(listing);
    listing->next += tt_dtype_size(listing->dtype);
}

static void append_dimension(struct listing *listing, int dimension)
{
    const char *comma = listing->style == VALUES_SPACED ? ", " : ",";

    if (dimension == listing->tensor->rank) {
        append_element(listing);
        return;
    }
    const uint64_t length = listing->tensor->shape[dimension],
                   edge = listing->tensor->contents.edge;
    for (uint64_t nth = 0; nth < MIN(length, edge); nth++) {
        g_string_append(listing->out, nth ? comma : "[");
        append_dimension(listing, dimension + 1);
        if (length > edge && nth + 1 == (edge + 1) / 2) {
            g_string_append(listing->out, comma);
            append_word(listing->out, "...", listing->style);
        }
    }
    g_string_append_c(listing->out, ']');
}

void values_append(GString *out, const struct tensor *tensor, enum values_style style)
{
    const struct contents *contents = &tensor->contents;
    struct listing listing = {out, tensor, style, dtype_by_name(tensor->dtype), contents->bytes};

    if (!contents->size || elements_obstacle(tensor) ||
        contents->size != elements_size(tensor, contents->edge))
        g_string_append(out, "[]");
    else
        append_dimension(&listing, 0);
}

const char *values_absence(const struct tensor *tensor)
{
    switch (tensor->contents.state) {
    case CONTENTS_ON_DEVICE:
        return "on_device";
    case CONTENTS_UNKNOWN_TYPE:
        return "unknown_type";
    case CONTENTS_BAD_SHAPE:
        return "bad_shape";
    case CONTENTS_UNREADABLE:
        return "unreadable";
    default:
        return "lost";
    }
}
