/* Writes JSON straight into a buffer, since a library's tree for each event would cost more than
 * the probe that made the event. The caller appends the brackets. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Starts a member of the object that is open, after a comma if it needs one. */
void json_add_key(GString *out, const char *key);

void json_add_text(GString *out, const char *key, const char *text);
void json_add_count(GString *out, const char *key, uint64_t count);

/* These leave out an empty text, a zero, and a number that is not finite. */
void json_add_any_text(GString *out, const char *key, const char *text);
void json_add_any_count(GString *out, const char *key, uint64_t count);
void json_add_real(GString *out, const char *key, double real);
