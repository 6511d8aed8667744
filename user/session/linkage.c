#include "session/linkage.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

struct attachment *attachment_new(struct source *source, struct code_file *file, pid_t pid)
{
    struct attachment *attachment = g_new(struct attachment, 1);

    *attachment = (struct attachment){.source = source, .file = file, .pid = pid};
    file->users++;
    return attachment;
}

void linkage_await(const struct linkage *linkage, const struct attachment *attachment)
{
    for (int group = 0; group < SITE_GROUP_COUNT; group++)
        links_await_removal(linkage->remover, &attachment->links[group]);
}

static bool has_closing_links(const struct attachment *attachment)
{
    for (int group = 0; group < SITE_GROUP_COUNT; group++)
        if (attachment->links[group].closing)
            return true;
    return false;
}

/* An old link beside a new one would duplicate events. Duplicate notices from the linker do no
 * harm. */
static void await_old_links(const struct linkage *linkage, const struct attachment *attachment)
{
    if (attachment_is_linker(attachment) || attachment->pid == getpid())
        return;
    linkage_await(linkage, attachment);
    for (unsigned i = 0; i < linkage->closing->len; i++) {
        const struct attachment *old = attachment_at(linkage->closing, i);
        if (old->pid == attachment->pid && attachment_is_of(old, &attachment->mapping))
            linkage_await(linkage, old);
    }
}

bool linkage_link(struct linkage *linkage, struct attachment *attachment, enum site_group group,
                  GError **error)
{
    const struct source *source = attachment->source;
    const GArray *sites = source->plan.sites[group];
    const struct bpf_object *object =
        programs_load(linkage->programs, &source->probes->program, error);

    if (!object)
        return false;
    await_old_links(linkage, attachment);
    link_remover_catch_up(linkage->remover);
    /* While the process is in the table, its pid cannot have been reused. */
    if (attachment->pid != getpid() && !process_table_find(linkage->table, attachment->pid))
        return false;
    const int status = links_attach(&attachment->links[group],
                                    bpf_program__fd(bpf_object__next_program(object, NULL)),
                                    source->file, sites, source->id, attachment->pid);
    if (status == -E2BIG)
        return fail(error,
                    "%s needs %u probes, and without uprobe_multi (Linux 6.10) the limit is "
                    "%u; select fewer with -c or -n",
                    source->file->path, sites->len, MAX_SINGLE_LINKS);
    if (status && status != -ESRCH)
        error_set(error, "cannot attach %u probes to %s in pid %d: %s", sites->len,
                  source->file->path, attachment->pid, g_strerror(-status));
    return !status;
}

void linkage_enrol(const struct linkage *linkage, const struct attachment *attachment,
                   enum site_group group, bool is_new_link)
{
    const struct source *source = attachment->source;

    if (source->probes->enrol && attachment->links[group].open && !attachment->unmapped_ns &&
        process_table_find(linkage->table, attachment->pid))
        source->probes->enrol(source, linkage->programs, attachment->pid, is_new_link);
}

void linkage_unlink_group(struct linkage *linkage, struct attachment *attachment,
                          enum site_group group)
{
    links_remove(linkage->remover, &attachment->links[group]);
    attachment->done[group] = false;
}

void linkage_unlink(struct linkage *linkage, struct attachment *attachment)
{
    for (int group = 0; group < SITE_GROUP_COUNT; group++)
        linkage_unlink_group(linkage, attachment, group);
}

void linkage_report_gap(const struct linkage *linkage, const struct attachment *attachment,
                        uint64_t since_ns, uint64_t until_ns)
{
    if (attachment_gives_events(attachment, linkage->selection))
        reader_post(linkage->reader,
                    (struct message){MESSAGE_GAP, .time_ns = until_ns, .pid = attachment->pid,
                                     .since_ns = MIN(since_ns, until_ns),
                                     .source = attachment->source});
}

void linkage_discard(struct linkage *linkage, struct attachment *attachment, uint64_t time_ns)
{
    if (attachment->untraced_ns)
        linkage_report_gap(linkage, attachment, attachment->untraced_ns, time_ns);
    linkage_unlink(linkage, attachment);
    g_ptr_array_add(linkage->closing, attachment);
}

void linkage_collect(struct linkage *linkage)
{
    for (unsigned i = linkage->closing->len; i-- > 0;) {
        const struct attachment *attachment = attachment_at(linkage->closing, i);
        if (has_closing_links(attachment))
            continue;
        attachment->file->users--;
        g_ptr_array_remove_index_fast(linkage->closing, i);
    }
    for (struct code_file *file; (file = catalog_take_unused(linkage->catalog));) {
        for (unsigned i = 0; i < file->sources->len; i++)
            source_setup_forget(linkage->setup, file->sources->pdata[i]);
        reader_post(linkage->reader, (struct message){MESSAGE_FILE_UNUSED, .file = file});
    }
}

void linkage_await_file(struct linkage *linkage, const struct code_file *file)
{
    for (unsigned i = 0; i < linkage->closing->len; i++)
        if (attachment_at(linkage->closing, i)->file == file)
            linkage_await(linkage, attachment_at(linkage->closing, i));
    linkage_collect(linkage);
}
