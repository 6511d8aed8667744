/* Which events the user asked for. Probe planning, the kernel and selection_admit() each apply as
 * much of it as they can. */
#pragma once

#include "event/event.h"

/* `-v 1`. */
#define DEFAULT_KINDS \
    (KIND_BIT(TT_KIND_ERROR) | KIND_BIT(TT_KIND_WARN) | KIND_BIT(TT_KIND_EXEC) | \
     KIND_BIT(TT_KIND_CALL) | KIND_BIT(TT_KIND_TENSOR))

struct selection {
    struct tt_filter filter;
    uint64_t named_kinds;        /* those asked for by their own word */
    GPtrArray *runtimes;         /* empty for all */
    GPtrArray *globs;            /* likewise */
    uint32_t levels;             /* of nesting; 0 for all */
    const char *shallow_runtime; /* shows only its outermost level, unless `levels` is set */
    bool unfinished;             /* probes announce their spans, so that open ones are known */
};

void selection_init(struct selection *selection);
void selection_clear(struct selection *selection);
typedef struct selection Selection;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)

bool selection_has_runtime(const struct selection *selection, const char *runtime);
bool selection_has_name(const struct selection *selection, const char *name);

/* Whether the event is shown. If so, sets its depth and parent among the selected events. */
bool selection_admit(const struct selection *selection, struct event *event);
