#include "cli/component_list.h"

#include "cli/words.h"

static bool parse_mask(const char *text, uint64_t *bits, GError **error)
{
    const bool hexadecimal = g_ascii_strncasecmp(text, "0x", 2) == 0;

    if (!g_ascii_string_to_unsigned(text + (hexadecimal ? 2 : 0), hexadecimal ? 16 : 10, 0,
                                    UINT64_MAX, bits, NULL))
        return fail(error, "'%s' is not a 64-bit mask; write it like 0x4020", text);
    return *bits || fail(error, "the mask '%s' has no component in it", text);
}

static bool parse_name(const char *text, uint64_t *bits, GError **error)
{
    const char *names[64 + 2] = {"all"};
    int count = 1;

    for (unsigned bit = 0; bit < 64; bit++)
        if (component_bit_name(bit))
            names[count++] = component_bit_name(bit);
    const int index = words_find(text, names, "component", error);
    *bits = index > 0 ? component_by_name(names[index]) : ALL_COMPONENTS;
    return index >= 0;
}

bool component_list_parse(const char *list, uint64_t *included, uint64_t *excluded, GError **error)
{
    g_auto(GStrv) items = words_split(list);

    if (!items[0])
        return fail(error, "no component was given; try matmul,convolution or all,-reorder");
    for (char **item = items; *item; item++) {
        const bool excludes = **item == '-';
        const char *text = g_strchug(*item + excludes);
        uint64_t bits;
        if (!(g_ascii_isdigit(*text) ? parse_mask : parse_name)(text, &bits, error))
            return false;
        *(excludes ? excluded : included) |= components_with_primitives(bits);
    }
    return true;
}
