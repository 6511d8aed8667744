#include "session/attacher.h"

#include "base/clock.h"
#include "kernel/features.h"

#include <unistd.h>

/* Each wake-up may preempt a busy target, so wake rarely, unless we are waiting for a bridge. */
#define TIDY_MS 90
#define HANDOVER_POLL_MS 20

struct attacher {
    struct linkage linkage;
    GPtrArray *processes;
    uint64_t tidied_ns;
};

static struct tracee *process_at(const struct attacher *attacher, unsigned index)
{
    return attacher->processes->pdata[index];
}

struct attacher *attacher_new(struct programs *programs, struct catalog *catalog,
                              struct reader *reader, struct process_table *table,
                              const struct selection *selection)
{
    struct attacher *attacher = g_new(struct attacher, 1);

    *attacher =
        (struct attacher){.linkage = {.programs = programs,
                                      .catalog = catalog,
                                      .reader = reader,
                                      .selection = selection,
                                      .table = table,
                                      .setup = source_setup_new(programs, reader, selection),
                                      .remover = link_remover_new(),
                                      .closing = g_ptr_array_new_with_free_func(g_free)},
                          .processes = g_ptr_array_new()};
    return attacher;
}

void attacher_free(struct attacher *attacher)
{
    for (unsigned i = 0; i < attacher->processes->len; i++)
        tracee_free(process_at(attacher, i), monotonic_ns());
    link_remover_free(attacher->linkage.remover);
    catalog_release_leases(attacher->linkage.catalog);
    g_ptr_array_unref(attacher->linkage.closing);
    g_ptr_array_unref(attacher->processes);
    source_setup_free(attacher->linkage.setup);
    g_free(attacher);
}

struct tracee *attacher_add(struct attacher *attacher, pid_t pid)
{
    struct tracee *process = tracee_new(&attacher->linkage, pid);

    g_ptr_array_add(attacher->processes, process);
    return process;
}

void attacher_remove(struct attacher *attacher, struct tracee *process, uint64_t time_ns)
{
    g_ptr_array_remove_fast(attacher->processes, process);
    tracee_free(process, time_ns);
}

GArray *attacher_yield_to_writers(struct attacher *attacher)
{
    GArray *pids = g_array_new(false, false, sizeof(pid_t));

    for (struct code_file *file; (file = catalog_next_to_be_written(attacher->linkage.catalog));) {
        for (unsigned i = 0; i < attacher->processes->len; i++)
            if (tracee_drop_file(process_at(attacher, i), file))
                g_array_append_val(pids, process_at(attacher, i)->pid);
        linkage_await_file(&attacher->linkage, file);
    }
    return pids;
}

int attacher_tidy(struct attacher *attacher)
{
    const uint64_t now_ns = monotonic_ns();
    bool awaits_bridge = false;

    if (now_ns < attacher->tidied_ns + HANDOVER_POLL_MS * NS_PER_MS)
        return HANDOVER_POLL_MS;
    attacher->tidied_ns = now_ns;
    for (unsigned i = 0; i < attacher->processes->len; i++) {
        tracee_tidy(process_at(attacher, i), now_ns);
        awaits_bridge |= process_at(attacher, i)->choice.stage == BRIDGE_CHOICE_STARTING;
    }
    linkage_collect(&attacher->linkage);
    return awaits_bridge ? HANDOVER_POLL_MS : TIDY_MS;
}

static void sweep_source(struct linkage *linkage, const struct attachment *attachment,
                         GHashTable *swept)
{
    struct attachment *own = attachment_new(attachment->source, attachment->file, getpid());

    for (int group = 0; group < SITE_GROUP_COUNT; group++)
        if (attachment->done[group] && g_hash_table_add(swept, own->source->plan.sites[group]))
            linkage_link(linkage, own, group, NULL);
    linkage_discard(linkage, own, 0);
}

/* When any link to a site is removed, the kernel clears that site's breakpoint in every process
 * that no remaining link covers. So the tracer briefly links the sites to itself. Only uprobe_multi
 * needs this: a perf event clears an inherited breakpoint at its first trap. */
void attacher_sweep(struct attacher *attacher)
{
    g_autoptr(GHashTable) swept = g_hash_table_new(NULL, NULL);

    for (unsigned i = 0; feature_uprobe_multi() && i < attacher->processes->len; i++) {
        const GPtrArray *attachments = process_at(attacher, i)->attachments;
        for (unsigned j = 0; j < attachments->len; j++)
            sweep_source(&attacher->linkage, attachment_at(attachments, j), swept);
    }
}

void attacher_await_bridges(const struct attacher *attacher)
{
    for (unsigned i = 0; i < attacher->processes->len; i++)
        bridge_choice_finish(&process_at(attacher, i)->choice);
}

void attacher_pause(struct attacher *attacher)
{
    attacher->linkage.paused = true;
    for (unsigned i = 0; i < attacher->processes->len; i++) {
        const GPtrArray *attachments = process_at(attacher, i)->attachments;
        for (unsigned j = 0; j < attachments->len; j++)
            for (int group = 0; group < SITE_GROUP_COUNT; group++)
                if (!attachment_lasts(attachment_at(attachments, j), group,
                                      attacher->linkage.selection))
                    linkage_unlink_group(&attacher->linkage, attachment_at(attachments, j), group);
    }
}

bool attacher_is_clear(const struct attacher *attacher)
{
    return link_remover_is_idle(attacher->linkage.remover);
}

bool attacher_resume(struct attacher *attacher, GError **error)
{
    GError *failure = NULL;

    attacher->linkage.paused = false;
    for (unsigned i = 0; !failure && i < attacher->processes->len; i++)
        tracee_link(process_at(attacher, i), &failure);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

GArray *attacher_pids(const struct attacher *attacher)
{
    GArray *pids = g_array_new(false, false, sizeof(pid_t));

    for (unsigned i = 0; i < attacher->processes->len; i++)
        g_array_append_val(pids, process_at(attacher, i)->pid);
    return pids;
}

struct source_setup *attacher_source_setup(const struct attacher *attacher)
{
    return attacher->linkage.setup;
}

const struct found_runtimes *attacher_found_runtimes(const struct attacher *attacher)
{
    return source_setup_found(attacher->linkage.setup);
}
