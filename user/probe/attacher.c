#include "probe/attacher.h"

#include "probe/features.h"
#include "probe/links.h"
#include "runtimes/torch/bridge.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

struct attachment {
    struct source *source;
    uint64_t code_start; /* in the process */
    bool done[SITE_GROUP_COUNT];
    bool yields; /* to another source of the same events */
};

struct traced {
    pid_t pid;
    int pidfd;
    GHashTable *files; /* the mappings already examined */
    GArray *attachments;
    GArray *links, *linker_links;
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
                                  .exits = epoll_create1(EPOLL_CLOEXEC)};
    return attacher;
}

static void drop(struct attacher *attacher, struct traced *process)
{
    g_hash_table_remove(attacher->processes, GINT_TO_POINTER(process->pid));
    links_remove(attacher->remover, process->links);
    links_remove(attacher->remover, process->linker_links);
    epoll_ctl(attacher->exits, EPOLL_CTL_DEL, process->pidfd, NULL);
    close(process->pidfd);
    g_hash_table_unref(process->files);
    g_array_unref(process->attachments);
    g_array_unref(process->links);
    g_array_unref(process->linker_links);
    g_free(process);
}

void attacher_free(struct attacher *attacher)
{
    g_autoptr(GList) processes = g_hash_table_get_values(attacher->processes);

    for (const GList *each = processes; each; each = each->next)
        drop(attacher, each->data);
    link_remover_free(attacher->remover);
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
                        .attachments = g_array_new(false, false, sizeof(struct attachment)),
                        .links = g_array_new(false, false, sizeof(int)),
                        .linker_links = g_array_new(false, false, sizeof(int))};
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

static void remove_links(struct attacher *attacher, struct traced *process)
{
    process->has_old_links |= process->links->len > 0;
    links_remove(attacher->remover, process->links);
}

void attacher_unlink(struct attacher *attacher, pid_t pid)
{
    struct traced *process = g_hash_table_lookup(attacher->processes, GINT_TO_POINTER(pid));

    if (!process)
        return;
    remove_links(attacher, process);
    links_remove(attacher->remover, process->linker_links);
    g_hash_table_remove_all(process->files);
    g_array_set_size(process->attachments, 0);
}

static struct attachment *attachment_at(const struct traced *process, unsigned index)
{
    return &g_array_index(process->attachments, struct attachment, index);
}

static bool has_source(const struct traced *process, const struct source *source)
{
    for (unsigned i = 0; i < process->attachments->len; i++)
        if (attachment_at(process, i)->source == source)
            return true;
    return false;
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
        const struct attachment attachment = {sources->pdata[i], .code_start = mapping->start};
        readiness_plan(attacher->readiness, attachment.source);
        if (!has_source(process, attachment.source))
            g_array_append_val(process->attachments, attachment);
    }
}

static void keep_ready(struct attacher *attacher, struct traced *process, unsigned first_new)
{
    for (unsigned i = first_new; i < process->attachments->len;) {
        if (readiness_confirm(attacher->readiness, attachment_at(process, i)->source))
            i++;
        else
            g_array_remove_index(process->attachments, i);
    }
}

static bool gives_events(const struct attacher *attacher, const struct attachment *attachment)
{
    return !attachment->yields && source_is_selected(attachment->source, attacher->selection) &&
           attachment->source->plan.sites[SITES_ALWAYS]->len;
}

/* NULL unless it can still be left out. */
static struct attachment *replaced_adapter(const struct attacher *attacher,
                                           const struct traced *process)
{
    for (unsigned i = 0; i < process->attachments->len; i++) {
        struct attachment *each = attachment_at(process, i);
        if (gives_events(attacher, each) &&
            torch_bridge_replaces(each->source, attacher->selection))
            return each->done[SITES_ALWAYS] ? NULL : each;
    }
    return NULL;
}

/* PyTorch's bridge and its adapter give the same events, so one yields. Gives the bridge if it has
 * just been chosen. */
static const struct attachment *choose_bridge(const struct attacher *attacher,
                                              const struct traced *process, unsigned first_new)
{
    const struct attachment *chosen = NULL;

    for (unsigned i = first_new; i < process->attachments->len; i++) {
        struct attachment *bridge = attachment_at(process, i);
        if (!torch_is_bridge(bridge->source))
            continue;
        struct attachment *adapter = replaced_adapter(attacher, process);
        if (adapter &&
            torch_bridge_await(bridge->source, process->pid, bridge->code_start) == BRIDGE_READY) {
            adapter->yields = true;
            chosen = bridge;
            reader_post(attacher->reader,
                        (struct news){NEWS_BRIDGED, .pid = process->pid, .source = bridge->source});
        } else {
            bridge->yields = true;
        }
    }
    return chosen;
}

static bool is_group_needed(const struct attacher *attacher, const struct traced *process,
                            enum site_group group)
{
    const enum runtime_role role = group == SITES_BESIDE_PROBES ? ROLE_PROBES : ROLE_ADAPTER;
    unsigned count = 0;

    for (unsigned i = 0; i < process->attachments->len; i++) {
        const struct attachment *each = attachment_at(process, i);
        count += each->source->runtime->role == role && gives_events(attacher, each);
    }
    return group == SITES_ALWAYS || count > (role == ROLE_PROBES);
}

static bool has_ended(const struct traced *process)
{
    return poll(&(struct pollfd){.fd = process->pidfd, .events = POLLIN}, 1, 0) > 0;
}

static bool is_linker(const struct source *source)
{
    return source->runtime == runtime_by_name("linker");
}

/* Returns 0 or a negative errno. */
static int link_sites(const struct bpf_object *object, GArray *links, const struct source *source,
                      enum site_group group, pid_t pid)
{
    return links_attach(links, bpf_program__fd(bpf_object__next_program(object, NULL)),
                        source->file, source->plan.sites[group], source->id, pid);
}

static bool attach_group(struct attacher *attacher, struct traced *process,
                         const struct source *source, enum site_group group, GError **error)
{
    const GArray *sites = source->plan.sites[group];
    GArray *links = is_linker(source) ? process->linker_links : process->links;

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
    const int status = link_sites(object, links, source, group, process->pid);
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
            struct attachment *each = attachment_at(process, i);
            if (each->done[group] || each->yields || (attacher->paused && !is_linker(each->source)))
                continue;
            each->done[group] = true;
            if (!attach_group(attacher, process, each->source, group, error))
                return false;
            if (since_ns && group == SITES_ALWAYS && gives_events(attacher, each))
                reader_post(attacher->reader,
                            (struct news){NEWS_GAP, .pid = process->pid, .since_ns = since_ns,
                                          .source = each->source});
        }
    }
    return true;
}

static bool scan(struct attacher *attacher, struct traced *process, uint64_t since_ns,
                 GError **error)
{
    const pid_t pid = process->pid;
    g_autoptr(GArray) mappings = process_mappings(pid, error);

    if (!mappings)
        return has_ended(process) && (g_clear_error(error), true);
    const unsigned first_new = process->attachments->len;
    for (unsigned i = 0; i < mappings->len; i++)
        examine(attacher, process, &g_array_index(mappings, struct mapping, i));
    keep_ready(attacher, process, first_new);

    const struct attachment *bridge = choose_bridge(attacher, process, first_new);
    if (!attach_groups(attacher, process, since_ns, error))
        return false;
    if (bridge && !attacher->paused &&
        torch_bridge_await(bridge->source, pid, bridge->code_start) == BRIDGE_STUCK)
        notice("pid %d: PyTorch's bridge is late, so its first operations may be missing", pid);
    else if (bridge)
        notice("pid %d: PyTorch's operations come through its bridge", pid);
    return true;
}

bool attacher_scan(struct attacher *attacher, pid_t pid, uint64_t since_ns, GError **error)
{
    struct traced *process = g_hash_table_lookup(attacher->processes, GINT_TO_POINTER(pid));

    if (!process)
        return true;
    const unsigned linkers = process->linker_links->len;
    /* Nothing announces a library that came while the linker's own probe was going in. */
    return scan(attacher, process, since_ns, error) &&
           (process->linker_links->len == linkers || scan(attacher, process, since_ns, error));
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
            sweep_source(attacher, attachment_at(process, i), swept);
}

void attacher_await_bridges(const struct attacher *attacher)
{
    GHashTableIter processes;
    struct traced *process;

    g_hash_table_iter_init(&processes, attacher->processes);
    while (g_hash_table_iter_next(&processes, NULL, (void **)&process))
        for (unsigned i = 0; i < process->attachments->len; i++) {
            const struct attachment *each = attachment_at(process, i);
            if (!each->yields && torch_is_bridge(each->source) &&
                torch_bridge_await(each->source, process->pid, each->code_start) == BRIDGE_STUCK)
                notice("pid %d: PyTorch's bridge is late, so its last operations may be missing",
                       process->pid);
        }
}

void attacher_pause(struct attacher *attacher)
{
    GHashTableIter processes;
    struct traced *process;

    attacher->paused = true;
    g_hash_table_iter_init(&processes, attacher->processes);
    while (g_hash_table_iter_next(&processes, NULL, (void **)&process)) {
        remove_links(attacher, process);
        for (unsigned i = 0; i < process->attachments->len; i++) {
            struct attachment *each = attachment_at(process, i);
            if (!is_linker(each->source))
                memset(each->done, false, sizeof each->done);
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
