#include "runtimes/halide/trace.h"

#include "base/text.h"
#include "event/elements.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define MILLION 1000000

static const char *const verbs[] = {
    "Load",    "Store",       "Begin realization", "End realization", "Produce", "End produce",
    "Consume", "End consume", "Begin pipeline",    "End pipeline",    "Tag"};

/* Not quite %e: Halide scales by ten a step at a time, and lets 9.9999996 round to 10.000000. */
static void append_scientific(GString *out, double number)
{
    double size = fabs(number);
    int exponent = 0;

    if (!isfinite(number) || number == 0) {
        g_string_append_printf(out, "%e", number);
        return;
    }
    for (; size < 1; exponent--)
        size *= 10;
    for (; size >= 10; exponent++)
        size /= 10;
    const int digits = (int)floor(size * MILLION + 0.5);
    g_string_append_printf(out, "%s%d.%06de%+03d", number < 0 ? "-" : "", digits / MILLION,
                           digits % MILLION, exponent);
}

static void append_lane(GString *out, struct halide_type type, const char *bytes)
{
    const int unused_bits = 64 - type.bits;
    union {
        uint64_t bits;
        float f32;
        double f64;
    } lane = {0};

    memcpy(&lane, bytes, (type.bits + 7) / 8);
    if (type.code == HALIDE_INT)
        text_append_signed(out, (int64_t)(lane.bits << unused_bits) >> unused_bits);
    else if (type.code == HALIDE_UINT)
        text_append_unsigned(out, lane.bits);
    else if (type.code == HALIDE_HANDLE)
        g_string_append_printf(out, "0x%" PRIx64, lane.bits);
    else if (type.code == HALIDE_FLOAT && type.bits == 32)
        g_string_append_printf(out, "%f", lane.f32);
    else if (type.code == HALIDE_FLOAT && type.bits == 64)
        append_scientific(out, lane.f64);
    else if (type.code == HALIDE_FLOAT) /* even a NaN shows its sign */
        append_scientific(out, copysign(element_real(TT_F16, bytes), (int16_t)lane.bits));
    /* Halide prints nothing for a bfloat. */
}

static void append_value(GString *out, const struct traced *traced)
{
    const unsigned lanes = traced->type.lanes;

    g_string_append(out, lanes > 1 ? " = <" : " = ");
    for (unsigned i = 0; i < lanes; i++) {
        g_string_append(out, i ? ", " : "");
        append_lane(out, traced->type,
                    (const char *)traced->value + traced->value_size / lanes * i);
    }
    g_string_append(out, lanes > 1 ? ">" : "");
}

static void append_coordinates(GString *out, const struct traced *traced)
{
    const unsigned lanes = traced->type.lanes;

    g_string_append(out, lanes > 1 ? "(<" : "(");
    for (unsigned i = 0; i < traced->coordinate_count; i++) {
        g_string_append(out, !i ? "" : lanes > 1 && i % lanes == 0 ? ">, <" : ", ");
        text_append_signed(out, traced->coordinates[i]);
    }
    g_string_append(out, lanes > 1 ? ">)" : ")");
}

bool halide_native(GString *out, const struct event *event,
                   G_GNUC_UNUSED const struct line_style *style, G_GNUC_UNUSED bool first)
{
    struct traced traced;

    /* The verbose line can say that an event was cut; Halide's cannot. */
    if (event->cut || !traced_from_event(event, &traced))
        return false;
    g_string_append(out, verbs[traced.code]);
    g_string_append_c(out, ' ');
    text_append_escaped(out, event->name);
    g_string_append_c(out, '.');
    text_append_signed(out, traced.value_index);
    append_coordinates(out, &traced);
    if (traced.code <= TT_STEP_STORE)
        append_value(out, &traced);
    if (*traced.tag) {
        g_string_append(out, " tag = \"");
        text_append_escaped(out, traced.tag);
        g_string_append_c(out, '"');
    }
    g_string_append_c(out, '\n');
    return true;
}
