/* Gets each source ready to be attached, once however many processes map it: its sites planned,
 * its program loaded and prepared.
 *
 * Programs load on another thread. So plan all the sources at hand, and only then confirm each. */
#pragma once

#include "probe/reader.h"

struct findings {
    GTree *selected;    /* a version, or NULL, by the runtime's name */
    GTree *passed_over; /* likewise, those that -r excluded */
    uint64_t kinds;     /* that the selected ones can give */
};

struct readiness *readiness_new(struct programs *programs, struct reader *reader,
                                const struct selection *selection);
void readiness_free(struct readiness *readiness);

void readiness_plan(struct readiness *readiness, struct source *source);

/* False if the source cannot be traced. The user has then been told why. */
bool readiness_confirm(struct readiness *readiness, struct source *source);

/* Once no link to it is left. */
void readiness_forget(struct readiness *readiness, const struct source *source);

const struct findings *readiness_findings(const struct readiness *readiness);
