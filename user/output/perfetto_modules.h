/* Draws each thread's phases and modules as nested slices, on a track of their own. Their calls are
 * not traced, so a slice runs from its first operation to its last. */
#pragma once

#include "output/perfetto_tracks.h"

struct module_slices *module_slices_new(struct tracks *tracks, GString *out);
void module_slices_free(struct module_slices *slices);

void module_slices_add(struct module_slices *slices, const struct event *event);

/* Ends the slices that are open. */
void module_slices_finish(struct module_slices *slices);
