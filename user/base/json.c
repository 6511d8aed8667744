#include "base/json.h"

#include "base/text.h"

#include <math.h>

void json_add_key(GString *out, const char *key)
{
    if (out->str[out->len - 1] != '{')
        text_append(out, ",");
    text_append_json(out, key);
    text_append(out, ":");
}

void json_add_text(GString *out, const char *key, const char *text)
{
    json_add_key(out, key);
    text_append_json(out, text);
}

void json_add_count(GString *out, const char *key, uint64_t count)
{
    json_add_key(out, key);
    text_append_unsigned(out, count);
}

void json_add_any_text(GString *out, const char *key, const char *text)
{
    if (*text)
        json_add_text(out, key, text);
}

void json_add_any_count(GString *out, const char *key, uint64_t count)
{
    if (count)
        json_add_count(out, key, count);
}

void json_add_real(GString *out, const char *key, double real)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    if (!isfinite(real))
        return;
    json_add_key(out, key);
    g_string_append(out, g_ascii_formatd(digits, sizeof digits, "%.15g", real));
}
