#include "decode/python_text.h"

#include <glib.h>
#include <string.h>

#define REPLACEMENT_CHARACTER 0xfffd

char *python_decode_text(const struct python_text *text, const void *characters)
{
    const unsigned width = text->width;
    GString *out = g_string_new(NULL);

    for (size_t at = 0; (width == 1 || width == 2 || width == 4) && at + width <= text->size;
         at += width) {
        gunichar character = 0;
        memcpy(&character, (const char *)characters + at, width);
        if (character >= 0xdc80 && character <= 0xdcff)
            g_string_append_c(out, (char)character);
        else
            g_string_append_unichar(out, character && g_unichar_validate(character)
                                             ? character
                                             : REPLACEMENT_CHARACTER);
    }
    return g_string_free(out, false);
}
