/* A profile as one JSON object on one line. */
#pragma once

#include "analysis/profile.h"

void profile_append_json(GString *out, const struct profile *profile);

/* Each appends one member of an object, after a comma if it needs one. An empty text and a number
 * that is not finite are left out. */
void json_add_text(GString *out, const char *key, const char *text);
void json_add_count(GString *out, const char *key, uint64_t count);
void json_add_real(GString *out, const char *key, double real);

/* The members that say what a row stands for. */
void json_add_row_key(GString *out, const struct row_key *key);
