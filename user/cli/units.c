#include "cli/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct unit {
    const char *spellings;
    double scale;
};

static const struct unit time_units[] = {
    {"ns nsec", 1},
    {"us usec \u00b5s \u03bcs", 1e3},
    {"ms msec", 1e6},
    {"s sec secs second seconds", 1e9},
    {"m min mins minute minutes", 60e9},
    {"h hr hour hours", 3600e9},
    {0},
};

static const struct unit size_units[] = {
    {"b", 1}, {"k kb kib", 0x1p10}, {"m mb mib", 0x1p20}, {"g gb gib", 0x1p30}, {0},
};

enum reading { READ, READ_BARE, MALFORMED, TOO_LARGE };

static enum reading read_quantity(const char *text, const struct unit *units, double bare_scale,
                                  uint64_t *amount)
{
    g_autofree char *typed = g_strstrip(g_ascii_strdown(text, -1));
    double scale = 0;
    char *unit;

    if ((!g_ascii_isdigit(*typed) && *typed != '.') || strchr(typed, 'x'))
        return MALFORMED;
    const double number = g_ascii_strtod(typed, &unit);
    if (unit == typed)
        return MALFORMED;
    for (g_strchug(unit); units->spellings && !scale; units++) {
        g_auto(GStrv) spellings = g_strsplit(units->spellings, " ", -1);
        if (g_strv_contains((const char *const *)spellings, unit))
            scale = units->scale;
    }
    if (*unit && !scale)
        return MALFORMED;
    if (!*unit && !bare_scale && number)
        return READ_BARE;

    const double scaled = number * (*unit ? scale : bare_scale);
    if (!(scaled < 0x1p62))
        return TOO_LARGE;
    *amount = llround(scaled);
    return READ;
}

bool parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count, GError **error)
{
    g_autofree char *typed = g_strstrip(g_strdup(text));
    g_autoptr(GError) cause = NULL;

    if (g_ascii_string_to_unsigned(typed, 10, least, most, count, &cause))
        return true;
    if (cause->code == G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS)
        return fail(error, "'%s' is out of range; give %" PRIu64 " to %" PRIu64, text, least, most);
    return fail(error, "'%s' is not a whole number; give digits only", text);
}

bool parse_time(const char *text, uint64_t bare_ns, uint64_t *ns, GError **error)
{
    switch (read_quantity(text, time_units, (double)bare_ns, ns)) {
    case READ:
        return true;
    case READ_BARE:
        return fail(error, "'%s' needs a unit: ns, us, ms, s, m or h", text);
    case TOO_LARGE:
        return fail(error, "'%s' is longer than a century", text);
    default:
        return fail(error, "'%s' is not a time; write it like 250us, 1.5ms or 10s", text);
    }
}

bool parse_percent(const char *text, double *fraction, GError **error)
{
    static const struct unit millionths[] = {{"%", 1e4}, {0}};
    uint64_t amount;

    if (read_quantity(text, millionths, millionths->scale, &amount) != READ)
        return fail(error, "'%s' is not a percentage; write it like 10%% or 2.5%%", text);
    *fraction = (double)amount / 1e6;
    return true;
}

bool parse_size(const char *text, uint64_t *bytes, GError **error)
{
    return read_quantity(text, size_units, 1, bytes) == READ ||
           fail(error, "'%s' is not a size; write it like 256K or 64M", text);
}
