/* Turns the characters of a Python str into UTF-8. */
#pragma once

#include "common/python.h"

/* From the `text->size` bytes of a str. Bytes of a path that were not UTF-8, which Python holds as
 * surrogates, become those bytes again. The caller frees it. */
char *python_decode_text(const struct python_text *text, const void *characters);
