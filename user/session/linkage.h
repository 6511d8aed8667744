/* Creates and removes the BPF links of attachments. A file is released once the last link to it is
 * gone. */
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

/* False on failure, which sets the error unless the process has ended. */
bool linkage_link(struct linkage *linkage, struct attachment *attachment, enum site_group group,
                  GError **error);

/* Calls the source's enrol(), if it has one and this group of its sites is linked. */
void linkage_enrol(const struct linkage *linkage, const struct attachment *attachment,
                   enum site_group group, bool is_new_link);

/* These start to remove links, and linkage_await() returns when they are gone. */
void linkage_unlink_group(struct linkage *linkage, struct attachment *attachment,
                          enum site_group group);
void linkage_unlink(struct linkage *linkage, struct attachment *attachment);
void linkage_await(const struct linkage *linkage, const struct attachment *attachment);

/* Unlinks the attachment, and takes ownership of it. If it has an open gap, that ends at
 * `time_ns`. */
void linkage_discard(struct linkage *linkage, struct attachment *attachment, uint64_t time_ns);

void linkage_report_gap(const struct linkage *linkage, const struct attachment *attachment,
                        uint64_t since_ns, uint64_t until_ns);

/* Frees the attachments whose links have gone, and the files that nothing uses any more. */
void linkage_collect(struct linkage *linkage);

/* Waits until the links of a file's discarded attachments are gone, then calls
 * linkage_collect(). */
void linkage_await_file(struct linkage *linkage, const struct code_file *file);
