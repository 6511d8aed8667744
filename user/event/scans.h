/* The scans of tensors for --find: which tensors need one, and the result for each. */
#pragma once

#include "event/event.h"

/* By enum sought. Ends with NULL. */
extern const char *const sought_names[];

/* False if the tensor cannot hold a NaN or an infinity that matters. */
bool scans_need(const struct tensor *tensor);

/* Gives the tensor the scan that BPF sent, which may be NULL, or the reason for having none. */
void scans_assign(struct tensor *tensor, const struct scan *sent);

/* Marks the inputs that share memory with an output, for an event that was scanned only at its
 * end. */
void scans_mark_overwritten(struct event *event);

/* Why the tensor cannot be scanned; SCAN_NONE if it can. */
enum scan_state scans_obstacle(const struct tensor *tensor);
