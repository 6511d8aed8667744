/* One source (a set of probes in a file) as it is attached to one process. */
#pragma once

#include "kernel/links.h"
#include "session/catalog.h"
#include "session/own_probes.h"

struct attachment {
    struct source *source;
    struct code_file *file; /* counts this attachment among its users */
    pid_t pid;
    struct mapping mapping; /* as last seen, without its path */
    struct link_set links[SITE_GROUP_COUNT];
    bool done[SITE_GROUP_COUNT];
    bool is_superseded;   /* left unlinked, as another source gives the same events */
    bool takes_over;      /* a bridge that replaces an adapter, so its late start is no gap */
    bool is_refused;      /* it lacks its driver; or cannot be traced, and the user was told */
    bool is_moved;        /* the process runs a copy of its code */
    uint64_t linked_ns;   /* when it was linked; 0 once the gap before that is reported */
    uint64_t untraced_ns; /* since when its events are missed, or 0 */
    uint64_t unmapped_ns; /* when its file was found to be unmapped, or 0 */
};

static inline struct attachment *attachment_at(const GPtrArray *attachments, unsigned index)
{
    return attachments->pdata[index];
}

/* NULL if there is none. */
static inline struct attachment *attachment_of(const GPtrArray *attachments,
                                               const struct source *source)
{
    for (unsigned i = 0; i < attachments->len; i++)
        if (attachment_at(attachments, i)->source == source)
            return attachment_at(attachments, i);
    return NULL;
}

static inline bool attachment_is_of(const struct attachment *attachment,
                                    const struct mapping *mapping)
{
    return attachment->mapping.device == mapping->device &&
           attachment->mapping.inode == mapping->inode;
}

static inline bool attachment_is_linker(const struct attachment *attachment)
{
    return attachment->source->probes == &linker_probes;
}

/* Whether this group of its sites stays linked between windows. */
static inline bool attachment_lasts(const struct attachment *attachment, enum site_group group,
                                    const struct selection *selection)
{
    return attachment_is_linker(attachment) || group == SITES_ACROSS_WINDOWS ||
           (attachment->source->probes->lasts_beside_samples && selection->sample_hz);
}

static inline bool attachment_gives_events(const struct attachment *attachment,
                                           const struct selection *selection)
{
    return !attachment->is_superseded && !attachment->is_refused &&
           source_is_selected(attachment->source, selection) &&
           (attachment->source->plan.sites[SITES_ALWAYS]->len ||
            attachment->source->plan.sites[SITES_ACROSS_WINDOWS]->len);
}
