/* Keeps the attachments of one process up to date with the files that it maps. */
#pragma once

#include "session/bridge_choice.h"
#include "session/linkage.h"

struct tracee {
    struct linkage *linkage;
    pid_t pid;
    GPtrArray *attachments;
    struct bridge_choice choice;
    bool shares_memory; /* with its parent, as after vfork, so only its exec is of interest */
};

struct tracee *tracee_new(struct linkage *linkage, pid_t pid);

/* Any gaps that are open end at `time_ns`. */
void tracee_free(struct tracee *process, uint64_t time_ns);

/* Attaches to newly mapped files. Sets `examined_ns` to the time by which every mapped file had
 * been opened, or to 0 if some could not be. False, with or without an error, if something could
 * not be attached. */
bool tracee_scan(struct tracee *process, uint64_t *examined_ns, GError **error);

/* Attaches to what an earlier scan found. */
bool tracee_link(struct tracee *process, GError **error);

/* The process may have run new code from `since_ns` on. Reports a gap for each source whose probes
 * came later. */
void tracee_report_gaps(struct tracee *process, uint64_t since_ns);

/* Ends at `time_ns`, and reports, the gap of each source that could not be traced. */
void tracee_end_gaps(struct tracee *process, uint64_t time_ns);

/* The kernel ties probes to a process's first thread, so an exec by another thread loses them
 * all. */
void tracee_note_exec(struct tracee *process, bool by_other_thread, uint64_t time_ns);

/* Call it when mremap() is about to replace this range. Returns once any code there has no
 * probes. */
void tracee_note_remapping(struct tracee *process, uint64_t start, uint64_t end);

/* Starts to take off the probes of a file. True if the process may still be running it. */
bool tracee_drop_file(struct tracee *process, const struct code_file *file);

/* Drops the files that have stayed unmapped, the adapter that a bridge has replaced, and the probes
 * that only those needed. */
void tracee_tidy(struct tracee *process, uint64_t now_ns);

/* Whether it maps a selected runtime; if `mapping` is given, in that file. */
bool tracee_has_runtime(const struct tracee *process, const struct mapping *mapping);
