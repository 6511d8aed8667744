/* Holds the findings that are made inside an autograd node, until the node ends.
 *
 * Many nodes compute a NaN on purpose and then mask it. So the bad values are followed through the
 * node's later operations, and its findings are dropped if none is left that no operation has
 * taken in. */
#pragma once

#include "event/stage.h"

/* Called for each finding that proves real. */
typedef void finding_handler(void *context, struct event *finding);

struct held_findings *held_findings_new(finding_handler *release, void *context);
void held_findings_free(struct held_findings *held);

/* False if the finding is inside no node. Otherwise takes ownership of it. */
bool held_findings_add(struct held_findings *held, struct event *finding);

/* Whether an input of this operation comes from a finding that is held. */
bool held_findings_feed(const struct held_findings *held, const struct event *operation);

/* Call it for each scanned operation, after adding its findings. */
void held_findings_follow(struct held_findings *held, const struct event *operation);

void held_findings_end_node(struct held_findings *held, struct event *node);

/* Releases those of a process, whose nodes will not end. Pid 0 is every process. */
void held_findings_end_process(struct held_findings *held, uint32_t pid);
