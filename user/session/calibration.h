/* Measures what a trap costs on this machine, by probing the tracer's own code. */
#pragma once

#include "kernel/links.h"
#include "kernel/programs.h"

/* Call before any target has a probe. Takes a few ms, and leaves the costs in the control block.
 * Its links are appended to `links` to be removed later, as older kernels attach nothing while a
 * link is closing. */
bool calibrate(struct programs *programs, struct link_set *links, GError **error);
