#include "event/elements.h"

#include "common/contents.h"

#include <math.h>
#include <string.h>

static unsigned element_size(const struct tensor *tensor)
{
    return tt_dtype_size(dtype_by_name(tensor->dtype));
}

enum contents_state elements_obstacle(const struct tensor *tensor)
{
    const unsigned size = element_size(tensor);

    if (strcmp(tensor->device, "cpu") != 0)
        return CONTENTS_ON_DEVICE;
    if (!size)
        return CONTENTS_UNKNOWN_TYPE;
    return shape_is_possible(tensor->shape, tensor->rank, size) ? CONTENTS_NONE
                                                                : CONTENTS_BAD_SHAPE;
}

uint64_t elements_size(const struct tensor *tensor, uint64_t edge)
{
    return elements_within(tensor->shape, tensor->rank, edge) * element_size(tensor);
}

static uint32_t widest_edge(const struct tensor *tensor, uint64_t limit)
{
    uint32_t edge = 0;

    for (uint32_t bit = TT_MAX_CONTENTS; bit; bit >>= 1)
        edge |= elements_within(tensor->shape, tensor->rank, edge | bit) <= limit ? bit : 0;
    return edge;
}

/* The position, in the tensor's present contents, of the nth element that remains at a narrower
 * edge. */
static uint64_t present_position(const struct tensor *tensor, uint64_t nth, uint64_t edge)
{
    uint64_t position = 0, stride = 1;

    for (int i = tensor->rank - 1; i >= 0; i--) {
        const uint64_t present = MIN((uint64_t)tensor->shape[i], tensor->contents.edge);
        const uint64_t kept = MIN(present, edge);
        position += index_within(nth % kept, present, edge) * stride;
        nth /= kept;
        stride *= present;
    }
    return position;
}

void elements_limit(struct event *event, struct tensor *tensor, uint64_t limit)
{
    struct contents *contents = &tensor->contents;

    if (contents->state != CONTENTS_COPIED)
        return;
    if (elements_obstacle(tensor) || !contents->edge ||
        contents->size != elements_size(tensor, contents->edge)) {
        *contents = (struct contents){.state = CONTENTS_LOST};
        return;
    }
    const unsigned size = element_size(tensor);
    if (contents->size <= limit * size)
        return;

    const uint32_t edge = widest_edge(tensor, limit), total = elements_size(tensor, edge);
    char *bytes = event_allocate(event, total);
    for (uint32_t nth = 0; nth * size < total; nth++)
        memcpy(bytes + nth * size,
               (const char *)contents->bytes + present_position(tensor, nth, edge) * size, size);
    *contents = (struct contents){CONTENTS_COPIED, edge, total, bytes};
}

/* A sign, then `exponent_bits`, then `fraction_bits`, as in IEEE 754. E4M3 gives up infinities and
 * all but one NaN for a little more range. */
static double small_float(unsigned bits, int exponent_bits, int fraction_bits, bool has_infinity)
{
    const unsigned top = (1U << exponent_bits) - 1, one = 1U << fraction_bits;
    const unsigned exponent = bits >> fraction_bits & top, fraction = bits & (one - 1);
    const double sign = bits >> (exponent_bits + fraction_bits) ? -1 : 1;

    if (exponent == top && (has_infinity || fraction == one - 1))
        return fraction ? NAN : sign * INFINITY;
    return sign * ldexp(exponent ? one + fraction : fraction,
                        (int)MAX(exponent, 1) - (int)(top / 2) - fraction_bits);
}

double element_real(enum tt_dtype dtype, const void *element)
{
    union {
        uint16_t bits;
        float single;
        double real;
    } value = {0};

    memcpy(&value, element, MIN(tt_dtype_size(dtype), sizeof value));
    switch (dtype) {
    case TT_F32:
        return value.single;
    case TT_F16:
        return small_float(value.bits, 5, 10, true);
    case TT_BF16:
        return small_float(value.bits, 8, 7, true);
    case TT_F8_E5M2:
        return small_float(value.bits, 5, 2, true);
    case TT_F8_E4M3:
        return small_float(value.bits, 4, 3, false);
    default:
        return value.real;
    }
}
