/* The native line of a step, as halide_default_trace prints it. */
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

/* Not quite %e: Halide scales by repeated factors of ten, and lets 9.9999996 round to 10.000000. */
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

static void append_value(GString *out, const struct step_fields *fields)
{
    const unsigned lanes = fields->type.lanes;

    g_string_append(out, lanes > 1 ? " = <" : " = ");
    for (unsigned i = 0; i < lanes; i++) {
        g_string_append(out, i ? ", " : "");
        append_lane(out, fields->type,
                    (const char *)fields->value + fields->value_size / lanes * i);
    }
    g_string_append(out, lanes > 1 ? ">" : "");
}

static void append_coordinates(GString *out, const struct step_fields *fields)
{
    const unsigned lanes = fields->type.lanes;

    g_string_append(out, lanes > 1 ? "(<" : "(");
    for (unsigned i = 0; i < fields->coordinate_count; i++) {
        g_string_append(out, !i ? "" : lanes > 1 && i % lanes == 0 ? ">, <" : ", ");
        text_append_signed(out, fields->coordinates[i]);
    }
    g_string_append(out, lanes > 1 ? ">)" : ")");
}

bool halide_native(GString *out, const struct event *event,
                   G_GNUC_UNUSED const struct line_style *style, G_GNUC_UNUSED bool first)
{
    struct step_fields fields;

    /* The verbose line can say that an event was cut; Halide's cannot. */
    if (event->cut || !step_fields_from_event(event, &fields))
        return false;
    g_string_append(out, verbs[fields.code]);
    g_string_append_c(out, ' ');
    text_append_escaped(out, event->name);
    g_string_append_c(out, '.');
    text_append_signed(out, fields.value_index);
    append_coordinates(out, &fields);
    if (fields.code <= TT_STEP_STORE)
        append_value(out, &fields);
    if (*fields.tag) {
        g_string_append(out, " tag = \"");
        text_append_escaped(out, fields.tag);
        g_string_append_c(out, '"');
    }
    g_string_append_c(out, '\n');
    return true;
}
