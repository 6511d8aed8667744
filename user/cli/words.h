/* Words as people type them: in any case, with stray spaces, abbreviated or misspelt. */
#pragma once

#include "base/error.h"

/* The items of a comma-separated list, trimmed, with empty ones dropped. */
char **words_split(const char *list);

/* The index of the word in `known`, which ends with NULL; -1 and an error that names the nearest
 * word otherwise. Case and spaces are ignored, - stands for _, and an unambiguous prefix is enough.
 * `what` is the kind of word, for the message. The word `help` gives an error that lists them all,
 * which shell completion reads. */
int words_find(const char *word, const char *const *known, const char *what, GError **error);
