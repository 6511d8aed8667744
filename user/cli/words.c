#include "cli/words.h"

#include <string.h>

#define MAX_COMPARED 64

char **words_split(const char *list)
{
    char **words = g_strsplit(list, ",", -1), **kept = words;

    for (char **word = words; *word; word++) {
        if (*g_strstrip(*word))
            *kept++ = *word;
        else
            g_free(*word);
    }
    *kept = NULL;
    return words;
}

static char *normalise(const char *word)
{
    GString *plain = g_string_new(NULL);

    for (; *word; word++)
        if (!g_ascii_isspace(*word))
            g_string_append_c(plain, *word == '-' ? '_' : g_ascii_tolower(*word));
    return g_string_free(plain, false);
}

static unsigned edit_distance(const char *from, const char *to)
{
    const size_t length = strnlen(to, MAX_COMPARED);
    unsigned row[MAX_COMPARED + 1];

    for (unsigned j = 0; j <= length; j++)
        row[j] = j;
    for (unsigned i = 0; from[i] && i < MAX_COMPARED; i++) {
        unsigned diagonal = row[0]++;
        for (unsigned j = 1; j <= length; j++) {
            const unsigned replaced = diagonal + (from[i] != to[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

int words_find(const char *word, const char *const *known, const char *what, GError **error)
{
    g_autofree char *typed = normalise(word);
    g_autoptr(GString) completions = g_string_new(NULL);
    int nearest = 0, completed = -1, completion_count = 0;
    unsigned least = UINT_MAX;

    if (strcmp(typed, "help") == 0) {
        g_autofree char *all = g_strjoinv(", ", (char **)known);
        error_set(error, "choose from %s", all);
        return -1;
    }
    for (int i = 0; known[i]; i++) {
        g_autofree char *candidate = normalise(known[i]);
        const unsigned distance = edit_distance(typed, candidate);
        if (strcmp(typed, candidate) == 0)
            return i;
        if (*typed && g_ascii_isalpha(*typed) && g_str_has_prefix(candidate, typed)) {
            g_string_append_printf(completions, "%s%s", completion_count++ ? " or " : "", known[i]);
            completed = i;
        }
        if (distance < least) {
            least = distance;
            nearest = i;
        }
    }
    if (completion_count == 1)
        return completed;
    if (completion_count)
        error_set(error, "'%s' is ambiguous as a %s: it could be %s", word, what, completions->str);
    else
        error_set(error, "unknown %s '%s'; the nearest is '%s'", what, word, known[nearest]);
    return -1;
}
