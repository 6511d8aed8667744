/* Why faster implementations declined, from dispatch messages: the most telling one for each
 * operation, line and module. */
#pragma once

#include "analysis/profile_rows.h"

GHashTable *reasons_new(void);
void reasons_add(GHashTable *reasons, const struct event *message);

/* IMPLEMENTATION: "TEXT" (FILE:LINE), or NULL if none was seen where the row's time is. It lasts as
 * long as the table. */
const char *reasons_find(GHashTable *reasons, const struct profile_row *row);
