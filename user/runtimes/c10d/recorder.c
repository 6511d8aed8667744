/* Reads the ring of PyTorch's flight recorder, which is all that backends such as NCCL keep of
 * their collectives. It has no accessors, so its members are known by their forms and their order.
 */
#include "arch/field_uses.h"
#include "runtimes/c10d/library.h"
#include "runtimes/torch/tensors.h"
#include "target/objects.h"
#include "target/symbols.h"

#define INSTANCE "_ZZN4c10d14FlightRecorderI"    /* FlightRecorder<Event>::get()::instance */
#define REGISTRY "_ZZN4c10d17getFlightRecorderE" /* one more for each backend, by its name */
#define MEMBER "_ZN4c10d14FlightRecorderI"
#define CONST_MEMBER "_ZNK4c10d14FlightRecorderI"

#define SEARCHED_BYTES 512 /* of a recorder */
#define MAX_RING_BYTES (64 << 20)
#define MAX_BACKENDS 16
#define MAX_GROUPS 4096
#define MAX_NUMBERS 4096 /* in a list of types, ranks or dimensions of tensors */

/* Offsets from a group's description, with which its name forms a pair. In an entry, the number,
 * two more counters and the collective's name follow. */
#define GROUP_NAME STRING_SIZE
#define SEQ (2 * STRING_SIZE)
#define NAME (SEQ + 3 * WORD)

/* A c10::SmallVector of four is a pointer, a size and a capacity of 32 bits, and room for four. */
#define SMALL_VECTOR_SIZE (6 * WORD)

struct recorder_layout {
    uint64_t instance, registry; /* addresses in the file, or 0 */
    unsigned retired;            /* the last member of an entry */
    unsigned rank;               /* in a recorder; 0 if it has none */
};

struct ring {
    pid_t pid;
    uint64_t address; /* of the first entry */
    unsigned count, stride, oldest;
    unsigned pair; /* where an entry has its group's description and name */
};

static unsigned last_flag_set_by(const struct elf_file *file, uint64_t function)
{
    g_autoptr(GArray) uses = field_uses_find(file, function);
    unsigned last = 0;

    FOR_EACH (const struct field_use, use, uses)
        if (use->is_set_to_true)
            last = MAX(last, use->offset);
    return last;
}

static struct recorder_layout *learn(const struct elf_file *file)
{
    g_autoptr(Symbols) symbols = symbols_find(
        file, SYMBOLS_ALL, (const char *[]){INSTANCE, REGISTRY, MEMBER, CONST_MEMBER, NULL});
    struct recorder_layout *layout = g_new0(struct recorder_layout, 1);

    for (unsigned i = 0; i < symbols->all->len; i++) {
        const struct symbol *symbol = symbols->all->pdata[i];
        if (g_str_has_suffix(symbol->name, "3getEvE8instance"))
            layout->instance = symbol->address;
        else if (g_str_has_suffix(symbol->name, "E8registry"))
            layout->registry = symbol->address;
        else if (g_str_has_suffix(symbol->name, "7getRankEv"))
            layout->rank = field_of_getter(file, symbol->address, sizeof(int32_t));
        else if (symbol->is_function && strstr(symbol->name, "9retire_idE") &&
                 !strchr(symbol->name, '.'))
            layout->retired = MAX(layout->retired, last_flag_set_by(file, symbol->address));
    }
    return layout;
}

/* The entries are a recorder's first vector. Their limit follows, and then the next to be written.
 */
static bool find_ring(struct ring *ring, uint64_t recorder)
{
    struct {
        uint64_t begin, end, limit, most, next;
    } entries;

    for (unsigned at = WORD; at < SEARCHED_BYTES; at += WORD) {
        if (!object_read(ring->pid, recorder + at, &entries, sizeof entries))
            return false;
        const uint64_t bytes = entries.end - entries.begin, count = bytes / ring->stride;
        if (!entries.begin || !count || bytes > MAX_RING_BYTES || bytes % ring->stride ||
            entries.limit < entries.end || entries.most < count || entries.next > count)
            continue;
        ring->address = entries.begin;
        ring->count = count;
        ring->oldest = entries.next % count;
        return true;
    }
    return false;
}

/* The oldest is at index 0. */
static uint64_t entry_at(const struct ring *ring, unsigned index)
{
    return ring->address + (uint64_t)((ring->oldest + index) % ring->count) * ring->stride;
}

/* An entry starts with its id. A reset of the recorder breaks their run, as does a write. */
static bool has_running_ids(const struct ring *ring)
{
    const unsigned count = MIN(ring->count, 16);
    unsigned breaks = 0;

    for (unsigned i = ring->count - count + 1; i < ring->count; i++)
        breaks += object_word(ring->pid, entry_at(ring, i)) !=
                  object_word(ring->pid, entry_at(ring, i - 1)) + 1;
    return breaks <= count / 2;
}

static bool find_pair(struct ring *ring)
{
    const uint64_t entry = entry_at(ring, ring->count - 1);

    for (ring->pair = WORD; ring->pair + NAME < ring->stride; ring->pair += WORD) {
        g_autofree char *description = object_string(ring->pid, entry + ring->pair);
        g_autofree char *group = object_string(ring->pid, entry + ring->pair + GROUP_NAME);
        g_autofree char *name = object_string(ring->pid, entry + ring->pair + NAME);
        if (description && group && name && strchr(name, ':'))
            return true;
    }
    return false;
}

static GArray *read_small_vector(pid_t pid, uint64_t address)
{
    g_autoptr(GArray) numbers = g_array_new(false, false, WORD);
    struct {
        uint64_t begin;
        uint32_t size, capacity;
    } vector;

    if (!object_read(pid, address, &vector, sizeof vector) ||
        vector.capacity < MAX(vector.size, 4) || vector.size > MAX_NUMBERS)
        return NULL;
    g_array_set_size(numbers, vector.size);
    return object_read(pid, vector.begin, numbers->data, vector.size * WORD)
               ? g_steal_pointer(&numbers)
               : NULL;
}

/* The inputs and then the outputs each have a list of ranks and a list of types, and one list has
 * the dimensions of all. 0 unless five such lists are there, and agree. */
static uint64_t bytes_of_outputs(pid_t pid, uint64_t address)
{
    const unsigned side = SMALL_VECTOR_SIZE + VECTOR_SIZE;
    g_autoptr(GArray) dimensions = read_small_vector(pid, address + UINT64_C(2) * side);
    uint64_t bytes = 0, used = 0;

    for (unsigned is_output = 0; dimensions && is_output < 2; is_output++, address += side) {
        g_autoptr(GArray) ranks = read_small_vector(pid, address);
        g_autoptr(GArray) types = object_vector(pid, address + SMALL_VECTOR_SIZE, 1, MAX_NUMBERS);
        if (!ranks || !types || ranks->len != types->len)
            return 0;
        for (unsigned i = 0; i < ranks->len; i++) {
            uint64_t size = torch_dtype_size(torch_dtype_name((uint8_t)types->data[i]));
            if (g_array_index(ranks, uint64_t, i) > dimensions->len - used)
                return 0;
            for (uint64_t left = g_array_index(ranks, uint64_t, i); left; left--)
                size *= g_array_index(dimensions, uint64_t, used++);
            bytes += is_output * size;
        }
    }
    return dimensions && used == dimensions->len ? bytes & INT64_MAX : 0;
}

static uint64_t bytes_of_result(const struct ring *ring, uint64_t entry)
{
    uint64_t bytes = 0;

    for (unsigned at = ring->pair + NAME + STRING_SIZE; !bytes && at < ring->stride; at += WORD)
        bytes = bytes_of_outputs(ring->pid, entry + at);
    return bytes;
}

/* A group's collectives finish in order. The parts of a coalesced one share its number, and only
 * the whole is retired. Numbers start again when a group is made anew. */
static void add_entry(const struct ring *ring, uint64_t entry, unsigned retired, GArray *groups)
{
    g_autofree char *name = object_string(ring->pid, entry + ring->pair + NAME);
    const char *kind = name ? strchr(name, ':') : NULL;

    if (!kind || g_str_has_prefix(name, "gloo:") || strstr(kind, "send") || strstr(kind, "recv"))
        return;
    g_autofree char *backend = g_strndup(name, kind - name);
    g_autofree char *group_name = object_string(ring->pid, entry + ring->pair + GROUP_NAME);
    const uint64_t seq = object_word(ring->pid, entry + ring->pair + SEQ);
    const bool is_retired = (uint8_t)object_word(ring->pid, entry + retired);
    if (!group_name || seq > INT64_MAX || groups->len >= MAX_GROUPS)
        return;
    struct rank_group *group = rank_groups_find(groups, backend, group_name)
                                   ?: rank_groups_add(groups, backend, group_name);
    if (is_retired || seq < group->seq)
        g_array_set_size(group->unfinished, 0);
    if (!is_retired && seq != group->seq && group->unfinished->len < MAX_UNFINISHED) {
        const struct unfinished collective = {g_intern_string(name), seq,
                                              .bytes =
                                                  has_equal_results(name) && !group->unfinished->len
                                                      ? bytes_of_result(ring, entry)
                                                      : 0};
        g_array_append_val(group->unfinished, collective);
    }
    group->seq = seq;
}

/* One of a recorder's maps has a vector of ranks for each pair of a description and a name. */
static void add_members(pid_t pid, uint64_t recorder, GArray *groups, unsigned first)
{
    for (unsigned at = WORD; at < SEARCHED_BYTES; at += WORD) {
        g_autoptr(GArray) values = object_map_values(pid, recorder + at, MAX_GROUPS);
        for (unsigned i = 0; values && i < values->len; i++) {
            const uint64_t pair = g_array_index(values, uint64_t, i);
            g_autofree char *name = object_string(pid, pair + GROUP_NAME);
            g_autoptr(GArray) ranks =
                name ? object_vector(pid, pair + 2 * STRING_SIZE, WORD, MAX_JOB_RANKS) : NULL;
            for (unsigned j = first; ranks && j < groups->len; j++) {
                struct rank_group *group = &g_array_index(groups, struct rank_group, j);
                if (!group->size && g_str_equal(group->name, name))
                    rank_group_set_members(group, ranks);
            }
        }
    }
}

static bool read_recorder(const struct loaded *loaded, uint64_t recorder, struct job_rank *process,
                          GError **error)
{
    const struct recorder_layout *layout = loaded->library->recorder;
    struct ring ring = {loaded->pid, .stride = (layout->retired / WORD + 1) * WORD};
    const unsigned known = process->groups->len;
    int32_t rank;

    if (!recorder || !layout->retired || !find_ring(&ring, recorder))
        return true;
    if (!has_running_ids(&ring) || !find_pair(&ring))
        return fail(error, "the flight recorder's entries have an unknown layout");
    for (unsigned i = 0; i < ring.count; i++)
        add_entry(&ring, entry_at(&ring, i), layout->retired, process->groups);
    if (process->groups->len == known)
        return true;
    add_members(ring.pid, recorder, process->groups, known);
    if (layout->rank && object_read(ring.pid, recorder + layout->rank, &rank, sizeof rank) &&
        rank >= 0 && rank < MAX_JOB_RANKS)
        process->rank = rank;
    return true;
}

bool recorder_read(const struct loaded *loaded, struct job_rank *process, GError **error)
{
    const pid_t pid = loaded->pid;

    if (!loaded->library->recorder)
        loaded->library->recorder = learn(loaded->library->file);
    const struct recorder_layout *layout = loaded->library->recorder;
    const uint64_t first = layout->instance ? object_word(pid, loaded->bias + layout->instance) : 0;

    if (!read_recorder(loaded, first, process, error))
        return false;
    /* An unordered_map's third word starts its list, whose nodes are {next, key, value}. */
    uint64_t node =
        layout->registry ? object_word(pid, loaded->bias + layout->registry + 2 * WORD) : 0;
    for (unsigned i = 0; node && i < MAX_BACKENDS; i++, node = object_word(pid, node)) {
        const uint64_t recorder = object_word(pid, node + WORD + STRING_SIZE);
        if (recorder != first && !read_recorder(loaded, recorder, process, error))
            return false;
    }
    return true;
}
