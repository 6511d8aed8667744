#include "kernel/process_table.h"

#include "base/clock.h"

#include "tracer/processes.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const tracepoint_programs[] = {"tt_fork", "tt_exec", "tt_exit"};

struct process_table {
    volatile struct tt_following *settings;
    int processes;
    struct ring_buffer *ring;
    GArray *notices;
    struct bpf_link *links[G_N_ELEMENTS(tracepoint_programs)];
};

const struct program processes_program = {"processes", processes_bpf__elf_bytes};

static int keep_notice(void *notices, void *notice, G_GNUC_UNUSED size_t size)
{
    g_array_append_vals(notices, notice, 1);
    return 0;
}

/* False for a group of cgroup v1, which BPF cannot test for. */
static bool set_cgroup(struct programs *programs, const char *folder)
{
    const int group = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool is_set = bpf_map_update_elem(programs_map_fd(programs, "tt_cgroup"), &(uint32_t){0},
                                            &group, BPF_ANY) == 0;

    close(group);
    return is_set;
}

static bool set_up(struct process_table *table, struct programs *programs,
                   const struct targets *targets, GError **error)
{
    const struct bpf_object *object = programs_load(programs, &processes_program, error);

    if (!object || !(table->settings = programs_map_value(programs, "tt_following", error)))
        return false;
    const bool has_cgroup = targets->cgroup && set_cgroup(programs, targets->cgroup);
    *table->settings = (struct tt_following){.tracer_pid = getpid(),
                                             .follows_forks = targets->follow || targets->command ||
                                                              (targets->cgroup && !has_cgroup),
                                             .has_cgroup = has_cgroup,
                                             .holds_always = targets->command};
    table->processes = programs_map_fd(programs, "tt_processes");
    table->ring = ring_buffer__new(programs_map_fd(programs, "tt_notices"), keep_notice,
                                   table->notices, NULL);

    bool ok = table->ring;
    for (unsigned i = 0; ok && i < G_N_ELEMENTS(table->links); i++)
        ok = (table->links[i] = bpf_program__attach(
                  bpf_object__find_program_by_name(object, tracepoint_programs[i])));
    return ok || fail(error, "cannot watch for forks and exits: %s", g_strerror(errno));
}

struct process_table *process_table_new(struct programs *programs, const struct targets *targets,
                                        GError **error)
{
    struct process_table *table = g_new0(struct process_table, 1);

    table->notices = g_array_new(false, false, sizeof(struct process_notice));
    if (set_up(table, programs, targets, error))
        return table;
    process_table_free(table);
    return NULL;
}

void process_table_free(struct process_table *table)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(table->links); i++)
        bpf_link__destroy(table->links[i]);
    ring_buffer__free(table->ring);
    if (table->settings)
        munmap((void *)table->settings, sizeof *table->settings);
    g_array_unref(table->notices);
    g_free(table);
}

volatile struct tt_following *process_table_settings(const struct process_table *table)
{
    return table->settings;
}

/* Zeros if there is no entry. */
static struct tt_process entry_of(const struct process_table *table, pid_t pid)
{
    struct tt_process process = {0};

    bpf_map_lookup_elem(table->processes, &pid, &process);
    return process;
}

uint64_t process_table_add(struct process_table *table, pid_t pid)
{
    const struct tt_process process = {.added_ns = monotonic_ns()};
    const int status = bpf_map_update_elem(table->processes, &pid, &process,
                                           entry_of(table, pid).is_stray ? BPF_EXIST : BPF_NOEXIST);

    if (status == -E2BIG)
        __atomic_add_fetch(&table->settings->dropped, 1, __ATOMIC_RELAXED);
    return status ? 0 : process.added_ns;
}

void process_table_remove(struct process_table *table, pid_t pid)
{
    bpf_map_delete_elem(table->processes, &pid);
}

uint64_t process_table_find(const struct process_table *table, pid_t pid)
{
    const struct tt_process process = entry_of(table, pid);

    return process.is_stray ? 0 : process.added_ns;
}

/* Reads in batches: key by key, the walk would start again whenever the current process ended. */
static GArray *list_pids(const struct process_table *table, bool strays)
{
    enum { BATCH = 256 };
    GArray *found = g_array_new(false, false, sizeof(pid_t));
    struct tt_process processes[BATCH];
    pid_t pids[BATCH];
    uint32_t position = 0;

    for (int status = 0; !status;) {
        uint32_t count = BATCH;
        status = bpf_map_lookup_batch(table->processes, &position, &position, pids, processes,
                                      &count, NULL);
        for (uint32_t i = 0; (!status || status == -ENOENT) && i < count; i++)
            if (processes[i].is_stray == strays)
                g_array_append_val(found, pids[i]);
    }
    return found;
}

GArray *process_table_pids(const struct process_table *table)
{
    return list_pids(table, false);
}

bool process_table_hold_at_unload(struct process_table *table, pid_t pid)
{
    struct tt_process process = entry_of(table, pid);

    if (process.holds_at_unload)
        return false;
    process.holds_at_unload = true;
    return bpf_map_update_elem(table->processes, &pid, &process, BPF_EXIST) == 0;
}

bool process_table_clear_strays(struct process_table *table)
{
    if (!table->settings->has_strays)
        return false;
    table->settings->has_strays = false;

    g_autoptr(GArray) strays = list_pids(table, true);
    for (unsigned i = 0; i < strays->len; i++)
        process_table_remove(table, g_array_index(strays, pid_t, i));
    return strays->len;
}

int process_table_notice_fd(const struct process_table *table)
{
    return ring_buffer__epoll_fd(table->ring);
}

const GArray *process_table_read_notices(struct process_table *table)
{
    g_array_set_size(table->notices, 0);
    ring_buffer__consume(table->ring);
    return table->notices;
}
