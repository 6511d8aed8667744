#include "probe/attacher.h"

#include "base/clock.h"
#include "probe/bridging.h"
#include "probe/features.h"
#include "probe/links.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define HANDOVER_POLL_MS 20

struct traced {
    pid_t pid;
    int pidfd;
    GHashTable *files; /* the mappings already examined */
    GArray *attachments;
    struct bridging bridging;
    bool has_old_links; /* that may not be gone yet */
};

struct attacher {
    struct programs *programs;
    struct catalog *catalog;
    struct reader *reader;
    const struct selection *selection;
    GHashTable *processes; /* by pid */
    struct readiness *readiness;
    struct link_remover *remover;
    int exits;
    int handover_timer; /* among the exits, with no process */
    bool paused;
};

struct attacher *attacher_new(struct programs *programs, struct catalog *catalog,
                              struct reader *reader, const struct selection *selection)
{
    struct attacher *attacher = g_new(struct attacher, 1);

    *attacher = (struct attacher){.programs = programs,
                                  .catalog = catalog,
                                  .reader = reader,
                                  .selection = selection,
                                  .processes = g_hash_table_new(NULL, NULL),
                                  .readiness = readiness_new(programs, reader, selection),
                                  .remover = link_remover_new(),
                                  .exits = epoll_create1(EPOLL_CLOEXEC),
                                  .handover_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)};
    epoll_ctl(attacher->exits, EPOLL_CTL_ADD, attacher->handover_timer,
              &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return attacher;
}

static bool is_linker(const struct source *source)
{
    return source->runtime == runtime_by_name("linker");
}

static void remove_links(struct attacher *attacher, struct traced *process,
                         struct attachment *attachment)
{
    process->has_old_links |= attachment->links->len && !is_linker(attachment->source);
    links_remove(attacher->remover, attachment->links);
    memset(attachment->done, false, sizeof attachment->done);
}

static void start_afresh(struct attacher *attacher, struct traced *process)
{
    for (unsigned i = 0; i < process->attachments->len; i++)
        remove_links(attacher, process, attachment_at(process->attachments, i));
    g_hash_table_remove_all(process->files);
    g_array_set_size(process->attachments, 0);
    process->bridging = (struct bridging){process->pid, .attachments = process->attachments};
}

static void clear_attachment(void *attachment)
{
    g_array_unref(((struct attachment *)attachment)->links);
}

static void drop(struct attacher *attacher, struct traced *process)
{
    g_hash_table_remove(attacher->processes, GINT_TO_POINTER(process->pid));
    start_afresh(attacher, process);
    epoll_ctl(attacher->exits, EPOLL_CTL_DEL, process->pidfd, NULL);
    close(process->pidfd);
    g_hash_table_unref(process->files);
    g_array_unref(process->attachments);
    g_free(process);
}

void attacher_free(struct attacher *attacher)
{
    g_autoptr(GList) processes = g_hash_table_get_values(attacher->processes);

    for (const GList *each = processes; each; each = each->next)
        drop(attacher, each->data);
    link_remover_free(attacher->remover);
    close(attacher->handover_timer);
    close(attacher->exits);
    g_hash_table_unref(attacher->processes);
    readiness_free(attacher->readiness);
    g_free(attacher);
}

bool attacher_has(const struct attacher *attacher, pid_t pid)
{
    return g_hash_table_contains(attacher->processes, GINT_TO_POINTER(pid));
}

bool attacher_add(struct attacher *attacher, pid_t pid, GError **error)
{
    attacher_drop_ended(attacher); /* the pid may be one of theirs, reused */
    if (attacher_has(attacher, pid))
        return true;
    const int pidfd = process_open(pid, error);
    if (pidfd < 0)
        return false;

    struct traced *process = g_new(struct traced, 1);
    *process =
        (struct traced){.pid = pid,
                        .pidfd = pidfd,
                        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                        .attachments = g_array_new(false, false, sizeof(struct attachment))};
    g_array_set_clear_func(process->attachments, clear_attachment);
    start_afresh(attacher, process);
    epoll_ctl(attacher->exits, EPOLL_CTL_ADD, pidfd,
              &(struct epoll_event){.events = EPOLLIN, .data.ptr = process});
    g_hash_table_insert(attacher->processes, GINT_TO_POINTER(pid), process);
    return true;
}

void attacher_remove(struct attacher *attacher, pid_t pid)
{
    struct traced *process = g_hash_table_lookup(attacher->processes, GINT_TO_POINTER(pid));

    if (process)
        drop(attacher, process);
}

void attacher_unlink(struct attacher *attacher, pid_t pid)
{
    struct traced *process = g_hash_table_lookup(attacher->processes, GINT_TO_POINTER(pid));

    if (process)
        start_afresh(attacher, process);
}

static void examine(struct attacher *attacher, struct traced *process,
                    const struct mapping *mapping)
{
    /* With the address in the key, a file that was unloaded and rebuilt is looked at again. */
    if (!g_hash_table_add(process->files, g_strdup_printf("%lx:%lx:%lx", mapping->device,
                                                          mapping->inode, mapping->start)))
        return;
    const GPtrArray *sources = catalog_examine_mapping(attacher->catalog, process->pid, mapping);
    for (unsigned i = 0; i < sources->len; i++) {
        struct attachment attachment = {sources->pdata[i], .code_start = mapping->start};
        readiness_plan(attacher->readiness, attachment.source);
        if (attachment_of(process->attachments, attachment.source))
            continue;
        attachment.links = g_array_new(false, false, sizeof(int));
        g_array_append_val(process->attachments, attachment);
    }
}

static void keep_ready(struct attacher *attacher, struct traced *process, unsigned first_new)
{
    for (unsigned i = first_new; i < process->attachments->len;) {
        if (readiness_confirm(attacher->readiness, attachment_at(process->attachments, i)->source))
            i++;
        else
            g_array_remove_index(process->attachments, i);
    }
}

static bool is_group_needed(const struct attacher *attacher, const struct traced *process,
                            enum site_group group)
{
    const enum runtime_role role = group == SITES_BESIDE_PROBES ? ROLE_PROBES : ROLE_ADAPTER;
    unsigned count = 0;

    for (unsigned i = 0; i < process->attachments->len; i++) {
        const struct attachment *each = attachment_at(process->attachments, i);
        count += each->source->runtime->role == role &&
                 attachment_gives_events(each, attacher->selection);
    }
    return group == SITES_ALWAYS || count > (role == ROLE_PROBES);
}

static bool has_ended(const struct traced *process)
{
    return poll(&(struct pollfd){.fd = process->pidfd, .events = POLLIN}, 1, 0) > 0;
}

/* Returns 0 or a negative errno. */
static int link_sites(const struct bpf_object *object, GArray *links, const struct source *source,
                      enum site_group group, pid_t pid)
{
    return links_attach(links, bpf_program__fd(bpf_object__next_program(object, NULL)),
                        source->file, source->plan.sites[group], source->id, pid);
}

static bool attach_group(struct attacher *attacher, struct traced *process,
                         const struct attachment *attachment, enum site_group group, GError **error)
{
    const struct source *source = attachment->source;
    const GArray *sites = source->plan.sites[group];

    if (!sites->len)
        return true;
    const struct bpf_object *object = programs_load(attacher->programs, source->runtime, error);
    if (!object)
        return false;
    if (process->has_old_links && !is_linker(source)) {
        link_remover_wait(attacher->remover); /* an old link beside a new one doubles events */
        process->has_old_links = false;
    }
    /* While the process lives, its pid cannot be another's. */
    if (has_ended(process))
        return true;
    const int status = link_sites(object, attachment->links, source, group, process->pid);
    if (status == -E2BIG)
        return fail(error,
                    "%s needs %u probes, and without uprobe_multi (Linux 6.10) the limit is "
                    "%u; select fewer with -c or -n",
                    source->file->path, sites->len, MAX_SINGLE_LINKS);
    return !status || status == -ESRCH ||
           fail(error, "cannot attach %u probes to %s in pid %d: %s", sites->len,
                source->file->path, process->pid, g_strerror(-status));
}

/* SITES_ALWAYS comes last, as it starts the events that the others support. */
static bool attach_groups(struct attacher *attacher, struct traced *process, uint64_t since_ns,
                          GError **error)
{
    for (int group = SITE_GROUP_COUNT - 1; group >= 0; group--) {
        if (!is_group_needed(attacher, process, group))
            continue;
        for (unsigned i = 0; i < process->attachments->len; i++) {
            struct attachment *each = attachment_at(process->attachments, i);
            if (each->done[group] || each->yields || (attacher->paused && !is_linker(each->source)))
                continue;
            each->done[group] = true;
            if (!attach_group(attacher, process, each, group, error))
                return false;
            if (since_ns && group == SITES_ALWAYS && !each->relieves &&
                attachment_gives_events(each, attacher->selection))
                reader_post(attacher->reader,
                            (struct news){NEWS_GAP, .pid = process->pid, .since_ns = since_ns,
                                          .source = each->source});
        }
    }
    return true;
}

static void poll_handovers_soon(const struct attacher *attacher)
{
    timerfd_settime(attacher->handover_timer, 0,
                    &(struct itimerspec){.it_value.tv_nsec = HANDOVER_POLL_MS * NS_PER_MS}, NULL);
}

static void poll_handovers(struct attacher *attacher)
{
    GHashTableIter processes;
    struct traced *process;

    g_hash_table_iter_init(&processes, attacher->processes);
    while (g_hash_table_iter_next(&processes, NULL, (void **)&process)) {
        if (process->bridging.stage != BRIDGING_AWAITED)
            continue;
        struct attachment *relieved = bridging_poll(&process->bridging);
        if (relieved)
            remove_links(attacher, process, relieved);
        else
            poll_handovers_soon(attacher);
    }
}

static int by_size(const void *first, const void *second)
{
    const struct mapping *one = first, *other = second;
    const uint64_t a = one->end - one->start, b = other->end - other->start;

    return (a > b) - (a < b);
}

static bool scan(struct attacher *attacher, struct traced *process, uint64_t since_ns,
                 GError **error)
{
    const pid_t pid = process->pid;
    g_autoptr(GArray) mappings = process_mappings(pid, error);

    if (!mappings)
        return has_ended(process) && (g_clear_error(error), true);
    if (bridging_is_stale(&process->bridging, mappings))
        start_afresh(attacher, process);
    const unsigned first_new = process->attachments->len;
    /* The programs of the small files then load while the large ones are read. */
    g_array_sort(mappings, by_size);
    for (unsigned i = 0; i < mappings->len; i++)
        examine(attacher, process, &g_array_index(mappings, struct mapping, i));
    keep_ready(attacher, process, first_new);

    bridging_choose(&process->bridging, first_new, attacher->selection, attacher->reader);
    if (!attach_groups(attacher, process, since_ns, error))
        return false;
    bridging_confirm(&process->bridging);
    if (process->bridging.stage == BRIDGING_AWAITED)
        poll_handovers_soon(attacher);
    return true;
}

static unsigned count_linkers(const struct traced *process)
{
    unsigned count = 0;

    for (unsigned i = 0; i < process->attachments->len; i++)
        count += is_linker(attachment_at(process->attachments, i)->source);
    return count;
}

bool attacher_scan(struct attacher *attacher, pid_t pid, uint64_t since_ns, GError **error)
{
    struct traced *process = g_hash_table_lookup(attacher->processes, GINT_TO_POINTER(pid));

    if (!process)
        return true;
    const unsigned linkers = count_linkers(process);
    /* Nothing announces a library that came while the linker's own probe was going in. */
    return scan(attacher, process, since_ns, error) &&
           (count_linkers(process) == linkers || scan(attacher, process, since_ns, error));
}

static void sweep_source(struct attacher *attacher, const struct attachment *attachment,
                         GHashTable *swept)
{
    const struct source *source = attachment->source;
    g_autoptr(GArray) links = g_array_new(false, false, sizeof(int));

    for (int group = 0; group < SITE_GROUP_COUNT; group++) {
        GArray *sites = source->plan.sites[group];
        if (!attachment->done[group] || !sites->len || !g_hash_table_add(swept, sites))
            continue;
        const struct bpf_object *object = programs_load(attacher->programs, source->runtime, NULL);
        if (object)
            link_sites(object, links, source, group, getpid());
    }
    links_remove(attacher->remover, links);
}

/* When any link to a site goes, the kernel clears that site in each process that no remaining link
 * wants. So the tracer links the sites to itself for a moment. A perf event, unlike uprobe_multi,
 * clears its site in an unwanted process at the first trap. */
void attacher_sweep(struct attacher *attacher)
{
    g_autoptr(GHashTable) swept = g_hash_table_new(NULL, NULL);
    GHashTableIter processes;
    struct traced *process;

    g_hash_table_iter_init(&processes, attacher->processes);
    while (feature_uprobe_multi() && g_hash_table_iter_next(&processes, NULL, (void **)&process))
        for (unsigned i = 0; i < process->attachments->len; i++)
            sweep_source(attacher, attachment_at(process->attachments, i), swept);
}

void attacher_await_bridges(const struct attacher *attacher)
{
    GHashTableIter processes;
    struct traced *process;

    g_hash_table_iter_init(&processes, attacher->processes);
    while (g_hash_table_iter_next(&processes, NULL, (void **)&process))
        bridging_finish(&process->bridging);
}

void attacher_pause(struct attacher *attacher)
{
    GHashTableIter processes;
    struct traced *process;

    attacher->paused = true;
    g_hash_table_iter_init(&processes, attacher->processes);
    while (g_hash_table_iter_next(&processes, NULL, (void **)&process)) {
        for (unsigned i = 0; i < process->attachments->len; i++) {
            struct attachment *each = attachment_at(process->attachments, i);
            if (!is_linker(each->source))
                remove_links(attacher, process, each);
        }
    }
}

bool attacher_is_clear(const struct attacher *attacher)
{
    return link_remover_is_idle(attacher->remover);
}

bool attacher_resume(struct attacher *attacher, GError **error)
{
    GHashTableIter processes;
    struct traced *process;

    attacher->paused = false;
    g_hash_table_iter_init(&processes, attacher->processes);
    while (g_hash_table_iter_next(&processes, NULL, (void **)&process))
        if (!attach_groups(attacher, process, 0, error))
            return false;
    return true;
}

int attacher_exit_fd(const struct attacher *attacher)
{
    return attacher->exits;
}

void attacher_drop_ended(struct attacher *attacher)
{
    struct epoll_event exit;

    while (epoll_wait(attacher->exits, &exit, 1, 0) > 0) {
        struct traced *process = exit.data.ptr;
        if (!process) {
            poll_handovers(attacher);
            continue;
        }
        reader_post(attacher->reader, (struct news){NEWS_IMAGE_ENDED, .pid = process->pid});
        drop(attacher, process);
    }
}

GArray *attacher_pids(const struct attacher *attacher)
{
    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    GHashTableIter processes;
    struct traced *process;

    g_hash_table_iter_init(&processes, attacher->processes);
    while (g_hash_table_iter_next(&processes, NULL, (void **)&process))
        g_array_append_val(pids, process->pid);
    return pids;
}

const struct findings *attacher_findings(const struct attacher *attacher)
{
    return readiness_findings(attacher->readiness);
}
