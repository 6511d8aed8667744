/* A source in one process. */
#pragma once

#include "runtimes/runtime.h"

struct attachment {
    struct source *source;
    uint64_t code_start; /* in the process */
    GArray *links;
    bool done[SITE_GROUP_COUNT];
    bool yields;   /* to another source of the same events */
    bool relieves; /* another source, which covers the time before it */
};

static inline struct attachment *attachment_at(const GArray *attachments, unsigned index)
{
    return &g_array_index(attachments, struct attachment, index);
}

/* NULL if there is none. */
static inline struct attachment *attachment_of(const GArray *attachments,
                                               const struct source *source)
{
    for (unsigned i = 0; i < attachments->len; i++)
        if (attachment_at(attachments, i)->source == source)
            return attachment_at(attachments, i);
    return NULL;
}

static inline bool attachment_gives_events(const struct attachment *attachment,
                                           const struct selection *selection)
{
    return !attachment->yields && source_is_selected(attachment->source, selection) &&
           attachment->source->plan.sites[SITES_ALWAYS]->len;
}
