/* Reads each ProcessGroupGloo, with the work that it has queued or is doing. This needs no flight
 * recorder. */
#include "arch/field_uses.h"
#include "runtimes/c10d/library.h"
#include "runtimes/torch/layout.h"
#include "runtimes/torch/tensors.h"
#include "target/objects.h"
#include "target/symbols.h"

#define BACKEND "gloo"
#define WORKER_LOOP "ProcessGroupGloo::runLoop"
#define GROUP_CLASS "N4c10d16ProcessGroupGlooE"
#define GROUP_CALLS GLOO_GROUP "25getSequenceNumberForGroupEv"
#define WORK_CALLS "_ZNK4c10d16ProcessGroupGloo9AsyncWork17getSequencenumberEv"
#define WORK_VTABLE "_ZTVN4c10d16ProcessGroupGloo9AsyncWorkE"

#define STACK_WORDS 4096   /* that are searched, for each worker */
#define SEARCHED_BYTES 256 /* in an object, for a member that is known by its form */
#define MAX_TENSORS 4096
#define MAX_DIMENSIONS 64

struct gloo_layout {
    struct group_layout group;
    struct torch_layout tensor;
    unsigned run; /* the offset of run() in a work's vtable */

    /* A count that includes sends and receives: the group's, and a work's own. 0 if unknown. */
    unsigned group_calls, work_calls;
};

/* One group, while it is read. */
struct reading {
    const struct loaded *loaded;
    const struct gloo_layout *layout;
    pid_t pid;
    uint64_t address;
};

static unsigned field_behind(const struct elf_file *file, const char *getter)
{
    g_autofree struct symbol *symbol = symbol_find(file, SYMBOLS_EXPORTED, getter);

    return symbol ? field_of_getter(file, symbol->address, WORD) : 0;
}

/* run() is AsyncWork's first pure virtual function, and those are in another library. */
static unsigned find_run(const struct loaded *loaded)
{
    const struct elf_file *file = loaded->library->file;
    g_autoptr(Symbols) found =
        symbols_find(file, SYMBOLS_EXPORTED, (const char *[]){WORK_VTABLE, NULL});
    const struct symbol *vtable = symbols_get(found, WORK_VTABLE);
    const uint64_t head = 2 * WORD, destructors = 2 * WORD;

    for (uint64_t at = destructors; vtable && head + at < MIN(vtable->size, 1024); at += WORD) {
        const uint64_t function =
            object_word(loaded->pid, loaded->bias + vtable->address + head + at);
        if (!elf_offset_of(file, function - loaded->bias, PF_X))
            return at;
    }
    return 0;
}

static bool learn(const struct loaded *loaded, GError **error)
{
    const struct elf_file *file = loaded->library->file;
    struct gloo_layout layout = {.run = find_run(loaded),
                                 .group_calls = field_behind(file, GROUP_CALLS),
                                 .work_calls = field_behind(file, WORK_CALLS)};

    if (!layout.run)
        return fail(error, "the vtable of AsyncWork does not show where run() is");
    if (!group_layout_learn(file, &layout.group, error))
        return false;
    /* Without it, sizes are left out. No optional is read. */
    torch_layout_learn(file, OPTIONAL_STD, &layout.tensor, NULL);
    loaded->library->gloo = g_memdup2(&layout, sizeof layout);
    return true;
}

static uint32_t number_at(pid_t pid, uint64_t address)
{
    uint32_t number;

    return object_read(pid, address, &number, sizeof number) ? number : UINT32_MAX;
}

static uint64_t bytes_of_tensor(const struct reading *reading, uint64_t impl)
{
    const struct torch_layout *layout = &reading->layout->tensor;
    const uint64_t rank = object_word(reading->pid, impl + layout->rank);
    const uint64_t sizes = impl + layout->sizes;
    uint64_t bytes =
        torch_dtype_size(torch_dtype_name((uint16_t)number_at(reading->pid, impl + layout->dtype)));
    uint64_t dimensions[MAX_DIMENSIONS];

    if (rank > MAX_DIMENSIONS ||
        !object_read(reading->pid,
                     rank > TORCH_INLINE_RANK ? object_word(reading->pid, sizes) : sizes,
                     dimensions, rank * WORD))
        return 0;
    for (unsigned i = 0; i < rank; i++)
        bytes *= dimensions[i];
    return bytes;
}

/* 0 unless a vector of vectors of tensors is there. */
static uint64_t bytes_of_lists(const struct reading *reading, uint64_t address)
{
    g_autoptr(GArray) lists = object_vector(reading->pid, address, VECTOR_SIZE, MAX_TENSORS);
    const uint64_t first = object_word(reading->pid, address);
    uint64_t bytes = 0, room = MAX_TENSORS;

    for (unsigned i = 0; lists && i < lists->len; i++) {
        g_autoptr(GArray) list = object_vector(reading->pid, first + i * VECTOR_SIZE, WORD, room);
        if (!list)
            return 0;
        room -= list->len;
        FOR_EACH (const uint64_t, impl, list) {
            if (!object_is(reading->pid, *impl, "N3c1010TensorImplE"))
                return 0;
            bytes += bytes_of_tensor(reading, *impl);
        }
    }
    return bytes & INT64_MAX;
}

/* A work's outputs are its first such lists. */
static uint64_t bytes_of_result(const struct reading *reading, uint64_t work)
{
    uint64_t bytes = 0;

    for (unsigned at = 0; reading->layout->tensor.size && !bytes && at < SEARCHED_BYTES; at += WORD)
        bytes = bytes_of_lists(reading, work + at);
    return bytes;
}

static const char *name_of_work(const char *class_name)
{
    static const char *const names[][2] = {
        {"AsyncAllreduce", "gloo:all_reduce"}, {"AsyncSparseAllreduce", "gloo:sparse_all_reduce"},
        {"AsyncAllgather", "gloo:all_gather"}, {"AsyncAlltoall", "gloo:all_to_all"},
        {"AsyncBroadcast", "gloo:broadcast"},  {"AsyncBarrier", "gloo:barrier"},
        {"AsyncReduce", "gloo:reduce"},        {"AsyncGather", "gloo:gather"},
        {"AsyncScatter", "gloo:scatter"}};

    for (unsigned i = 0; class_name && i < G_N_ELEMENTS(names); i++)
        if (strstr(class_name, names[i][0]))
            return g_intern_static_string(names[i][1]);
    return NULL;
}

/* A work's tag is the count of the collectives before it. It is the last field, of 32 bits, that
 * its run() reads, except in the kinds that copy from a GPU. 0 if it is not found. */
static unsigned find_tag(const struct reading *reading, uint64_t work)
{
    const struct library *library = reading->loaded->library;
    const uint64_t vtable = object_word(reading->pid, work);
    const uint64_t run =
        object_word(reading->pid, vtable + reading->layout->run) - reading->loaded->bias;
    unsigned tag = GPOINTER_TO_UINT(g_hash_table_lookup(library->tags, GSIZE_TO_POINTER(run)));

    if (tag)
        return tag;
    g_autoptr(GArray) uses = field_uses_find(library->file, run);
    FOR_EACH (const struct field_use, use, uses)
        if (use->is_of_this && use->size >= sizeof(uint32_t))
            tag = MAX(tag, use->offset + use->size - sizeof(uint32_t));
    g_hash_table_insert(library->tags, GSIZE_TO_POINTER(run), GUINT_TO_POINTER(tag));
    return tag;
}

/* At least as many as the group's collectives since this one. */
static uint64_t calls_since(const struct reading *reading, uint64_t work)
{
    const struct gloo_layout *layout = reading->layout;

    if (!layout->work_calls || !layout->group_calls)
        return UINT64_MAX;
    return object_word(reading->pid, reading->address + layout->group_calls) -
           object_word(reading->pid, work + layout->work_calls);
}

/* 0 if it is unknown. */
static uint64_t number_of(const struct reading *reading, uint64_t work, const char *class_name,
                          uint64_t count)
{
    const uint64_t later = calls_since(reading, work);
    const unsigned tag = strstr(class_name, "CUDA") ? 0 : find_tag(reading, work);

    if (!tag)
        return later ? 0 : count;
    const uint64_t number = number_at(reading->pid, work + tag) + UINT64_C(1);
    return number <= count && count - number <= later ? number : 0;
}

static bool read_work(const struct reading *reading, uint64_t work, struct rank_group *group,
                      GError **error)
{
    g_autofree char *class_name = object_class(reading->pid, work);
    struct unfinished collective = {.name = name_of_work(class_name)};

    if (!collective.name)
        return fail(error, "group %s has work of an unknown kind", group->name);
    collective.seq = number_of(reading, work, class_name, group->seq);
    if (!collective.seq || rank_group_unfinished(group, collective.seq))
        return fail(error, "the code of %s does not show where its number is", collective.name);
    if (has_equal_results(collective.name))
        collective.bytes = bytes_of_result(reading, work);
    g_array_append_val(group->unfinished, collective);
    return true;
}

/* The queue is the first deque after the counter. Next comes each worker's work, or NULL. */
static GArray *find_works(const struct reading *reading)
{
    const uint64_t start = reading->address + reading->layout->group.counter / WORD * WORD;

    for (uint64_t at = start; at < start + SEARCHED_BYTES; at += WORD) {
        g_autoptr(GArray) queued = object_deque(reading->pid, at, MAX_UNFINISHED);
        GArray *works =
            queued ? object_vector(reading->pid, at + DEQUE_SIZE, WORD, MAX_UNFINISHED) : NULL;
        if (works)
            return g_array_append_vals(works, queued->data, queued->len);
    }
    return NULL;
}

/* The group's member of this class, or 0. */
static uint64_t find_member(const struct reading *reading, const char *class_name)
{
    for (unsigned at = WORD; at < reading->layout->group.counter; at += WORD) {
        const uint64_t member = object_word(reading->pid, reading->address + at);
        if (object_is(reading->pid, member, class_name))
            return member;
    }
    return 0;
}

/* Before groups had names, each had its number as the prefix of its keys in the store. */
static char *read_name(const struct reading *reading)
{
    if (reading->layout->group.name)
        return object_string(reading->pid, reading->address + reading->layout->group.name);
    const uint64_t wrapper = find_member(reading, "N4c10d16ProcessGroupGloo9GlooStoreE");
    const uint64_t store = object_word(reading->pid, wrapper + WORD);

    if (!object_is(reading->pid, store, "N4c10d11PrefixStoreE"))
        return NULL;
    for (unsigned at = WORD; at < SEARCHED_BYTES; at += WORD) {
        g_autofree char *prefix = object_string(reading->pid, store + at);
        if (prefix && *prefix)
            return prefix[strspn(prefix, "0123456789")] ? NULL : g_steal_pointer(&prefix);
    }
    return NULL;
}

/* Newer versions list a subgroup's ranks in its options. */
static void read_members(const struct reading *reading, struct rank_group *group, uint32_t place,
                         int rank)
{
    const uint64_t options = find_member(reading, "N4c10d16ProcessGroupGloo7OptionsE");

    for (unsigned at = WORD; options && !group->members->len && at < SEARCHED_BYTES; at += WORD) {
        g_autoptr(GArray) ranks = object_vector(reading->pid, options + at, WORD, group->size);
        if (ranks && ranks->len == group->size &&
            g_array_index(ranks, uint64_t, place) == (uint64_t)rank)
            rank_group_set_members(group, ranks);
    }
}

/* The default group is the first to be made, and a rank is a place in it. */
static void read_membership(const struct reading *reading, struct rank_group *group, uint32_t place,
                            struct job_rank *process)
{
    if (g_str_equal(group->name, DEFAULT_GROUP))
        process->rank = (int)place;
    const struct rank_group *world = rank_groups_find(process->groups, BACKEND, DEFAULT_GROUP);

    for (int rank = 0; world && world->size == group->size && rank < (int)group->size; rank++)
        g_array_append_val(group->members, rank);
    read_members(reading, group, place, process->rank);
}

static bool read_group(const struct reading *reading, const char *name, struct job_rank *process,
                       GError **error)
{
    const struct group_layout *layout = &reading->layout->group;
    const uint32_t place = number_at(reading->pid, reading->address + layout->rank);
    struct rank_group *group = rank_groups_add(process->groups, BACKEND, name);
    g_autoptr(GArray) works = find_works(reading);

    group->size = number_at(reading->pid, reading->address + layout->size);
    group->seq = number_at(reading->pid, reading->address + layout->counter);
    if (!works || place >= group->size || group->size > MAX_JOB_RANKS)
        return fail(error, "group %s has an unknown layout", name);
    read_membership(reading, group, place, process);
    FOR_EACH (const uint64_t, work, works)
        if (*work && !read_work(reading, *work, group, error))
            return false;
    return true;
}

struct found_group {
    uint64_t address;
    char *name;
};

/* A worker's stack holds the address of its group, which spares a search of the heap. */
static void search_stack(pid_t pid, const struct job_thread *worker, GHashTable *tried,
                         GArray *groups)
{
    g_autofree uint64_t *words = g_new(uint64_t, STACK_WORDS);
    const size_t size = object_read_some(pid, worker->stack_pointer, words, STACK_WORDS * WORD);

    for (size_t i = 0; i < size / WORD; i++)
        if (words[i] % WORD == 0 && g_hash_table_add(tried, GSIZE_TO_POINTER(words[i])) &&
            object_is(pid, words[i], GROUP_CLASS))
            g_array_append_vals(groups, &(struct found_group){.address = words[i]}, 1);
}

static void clear_found(void *group)
{
    g_free(((struct found_group *)group)->name);
}

static int default_first(const void *a, const void *b)
{
    return (g_strcmp0(((const struct found_group *)b)->name, DEFAULT_GROUP) == 0) -
           (g_strcmp0(((const struct found_group *)a)->name, DEFAULT_GROUP) == 0);
}

bool gloo_read(const struct loaded *loaded, const GArray *threads, struct job_rank *process,
               GError **error)
{
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct found_group));

    g_array_set_clear_func(groups, clear_found);
    FOR_EACH (const struct job_thread, thread, threads)
        if (thread_is_in(thread, WORKER_LOOP))
            search_stack(loaded->pid, thread, tried, groups);
    if (!groups->len)
        return !has_thread_in(threads, WORKER_LOOP) ||
               fail(error, "the stacks of gloo's workers do not lead to their groups");
    if (!loaded->library->gloo && !learn(loaded, error))
        return false;
    struct reading reading = {loaded, loaded->library->gloo, .pid = loaded->pid};
    FOR_EACH (struct found_group, group, groups) {
        reading.address = group->address;
        group->name = read_name(&reading);
    }
    g_array_sort(groups, default_first);
    /* A group that was destroyed may linger beside a newer one of its name, which comes first. */
    FOR_EACH (const struct found_group, group, groups) {
        reading.address = group->address;
        if (!group->name || !*group->name)
            notice_once("warning: a group of gloo is left out, as it has no name to match it by");
        else if (!rank_groups_find(process->groups, BACKEND, group->name) &&
                 !read_group(&reading, group->name, process, error))
            return false;
    }
    return true;
}
