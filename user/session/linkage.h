/* Links attachments to their processes and takes them off again. A file is let go once the last
 * link to it has gone. */
#pragma once

#include "kernel/process_table.h"
#include "session/attachment.h"
#include "session/source_setup.h"

/* What the attachments of all processes share. */
struct linkage {
    struct programs *programs;
    struct catalog *catalog;
    struct reader *reader;
    const struct selection *selection;
    struct process_table *table;
    struct source_setup *setup;
    struct link_remover *remover;
    GPtrArray *closing; /* attachments that were discarded, and whose links may not be gone yet */
    bool paused;        /* between windows */
};

struct attachment *attachment_new(struct source *source, struct code_file *file, pid_t pid);

/* Unless the process has ended, a failure is an error. */
bool linkage_link(struct linkage *linkage, struct attachment *attachment, enum site_group group,
                  GError **error);

/* These start to remove links, and linkage_await() returns when they are gone. */
void linkage_unlink_group(struct linkage *linkage, struct attachment *attachment,
                          enum site_group group);
void linkage_unlink(struct linkage *linkage, struct attachment *attachment);
void linkage_await(const struct linkage *linkage, const struct attachment *attachment);

/* Unlinks the attachment, and takes it. If it was missing events, that gap ends at `time_ns`. */
void linkage_discard(struct linkage *linkage, struct attachment *attachment, uint64_t time_ns);

void linkage_report_gap(const struct linkage *linkage, const struct attachment *attachment,
                        uint64_t since_ns, uint64_t until_ns);

/* Frees the attachments whose links have gone, and the files that nothing uses any more. */
void linkage_collect(struct linkage *linkage);

/* Waits for the links of the discarded attachments of a file, then collects. */
void linkage_await_file(struct linkage *linkage, const struct code_file *file);
