/* A profile as one HTML file that needs no network. The page's sources are in page/. */
#pragma once

#include <glib.h>

/* `json` is the profile as one valid JSON object. Its strings may hold any text. */
void profile_page_append(GString *out, const char *json);
