#include "output/perfetto_tracks.h"

#include "base/protobuf.h"
#include "base/text.h"
#include "event/window.h"

#include <inttypes.h>

/* Past this many, all are forgotten and described again as needed, which Perfetto allows. */
#define MAX_TRACKS 65536

#define MAX_NAME_BYTES 64

/* Linux's pids and tids fit in these bits. The ones above tell machines apart. */
#define PID_BITS 22
#define MAX_HOSTS 512

struct tracks {
    GString *out;
    GHashTable *by_uuid;
    GHashTable *host_numbers;
    GHashTable *names; /* by the uuid of a thread's track */
};

struct tracks *tracks_new(GString *out)
{
    struct tracks *tracks = g_new(struct tracks, 1);

    *tracks = (struct tracks){out, g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return tracks;
}

void tracks_free(struct tracks *tracks)
{
    g_hash_table_unref(tracks->by_uuid);
    g_hash_table_unref(tracks->host_numbers);
    g_hash_table_unref(tracks->names);
    g_free(tracks);
}

size_t perfetto_begin_packet(GString *out)
{
    const size_t packet = pb_begin(out, TRACE_PACKET);

    pb_put_number(out, PACKET_SEQUENCE, 1);
    return packet;
}

struct mark perfetto_begin_mark(GString *out, enum mark_type type, uint64_t track, uint64_t time_ns)
{
    struct mark mark = {.packet = perfetto_begin_packet(out)};

    pb_put_number(out, PACKET_TIMESTAMP, time_ns);
    pb_put_number(out, PACKET_CLOCK, BUILTIN_MONOTONIC);
    mark.body = pb_begin(out, PACKET_TRACK_EVENT);
    pb_put_number(out, MARK_TYPE, type);
    pb_put_number(out, MARK_TRACK, track);
    return mark;
}

void perfetto_end_mark(GString *out, struct mark mark)
{
    pb_end(out, mark.body);
    pb_end(out, mark.packet);
}

void perfetto_put_text(GString *out, unsigned field, const char *text)
{
    const size_t begun = pb_begin(out, field);

    text_append_escaped(out, text);
    pb_end(out, begun);
}

static uint32_t unique_id(struct tracks *tracks, const char *host, uint32_t id)
{
    const unsigned count = g_hash_table_size(tracks->host_numbers);
    void *number = NULL;

    if (!g_hash_table_lookup_extended(tracks->host_numbers, host, NULL, &number) &&
        count < MAX_HOSTS) {
        number = GUINT_TO_POINTER(count);
        g_hash_table_insert(tracks->host_numbers, g_strdup(host), number);
    }
    return GPOINTER_TO_UINT(number) << PID_BITS | (id & ((1U << PID_BITS) - 1));
}

static uint64_t uuid_of(enum track_type type, uint32_t pid, uint32_t within)
{
    /* Odd, since 0 stands for no track. Counters share their two bits, and differ by name. */
    return (uint64_t)MIN(type, TRACK_OF_BYTES) << 62 | (uint64_t)pid << 31 |
           (within << 1 & INT32_MAX) | 1;
}

static const char *name_of(const struct tracks *tracks, uint32_t pid, uint32_t tid)
{
    return g_hash_table_lookup(tracks->names, GSIZE_TO_POINTER(uuid_of(TRACK_OF_THREAD, pid, tid)));
}

static void describe_process(GString *out, const struct event *event, uint32_t pid,
                             const char *own_name)
{
    const char *host = event_host(event);
    g_autoptr(GString) name = g_string_new(NULL);
    const size_t process = pb_begin(out, TRACK_PROCESS);

    if (event_int(event, RANK_KEY, -1) >= 0)
        g_string_printf(name, "rank %" PRId64 "%s", event_int(event, RANK_KEY, -1),
                        own_name || *host ? ": " : "");
    g_string_append(name, own_name ?: "");
    if (*host)
        g_string_append_printf(name, "%s%s pid %u", own_name ? " on " : "", host, event->pid);
    pb_put_number(out, PROCESS_PID, pid);
    if (name->len)
        perfetto_put_text(out, PROCESS_NAME, name->str);
    pb_end(out, process);
}

static void describe_thread(GString *out, uint32_t pid, uint32_t tid, const char *name)
{
    const size_t thread = pb_begin(out, TRACK_THREAD);

    pb_put_number(out, THREAD_PID, pid);
    pb_put_number(out, THREAD_TID, tid);
    if (name)
        perfetto_put_text(out, THREAD_NAME, name);
    pb_end(out, thread);
}

static void describe_counter(GString *out, enum track_type type)
{
    const size_t counter = pb_begin(out, TRACK_COUNTER);

    if (type == TRACK_OF_BYTES)
        pb_put_number(out, COUNTER_UNIT, UNIT_BYTES);
    pb_end(out, counter);
}

struct track *tracks_find(struct tracks *tracks, const struct event *event, enum track_type type,
                          const char *name)
{
    const bool named = type >= TRACK_OF_SLICES;
    const uint32_t pid = unique_id(tracks, event_host(event), event->pid);
    const uint32_t tid =
        type == TRACK_OF_THREAD ? unique_id(tracks, event_host(event), event->tid) : 0;
    const uint64_t uuid = uuid_of(type, pid, named ? g_str_hash(name) : tid);
    struct track *track = g_hash_table_lookup(tracks->by_uuid, &uuid);
    GString *out = tracks->out;

    if (track)
        return track;
    if (g_hash_table_size(tracks->by_uuid) >= MAX_TRACKS)
        g_hash_table_remove_all(tracks->by_uuid);
    /* A loss among several processes has pid 0, and belongs to none. */
    const uint64_t parent = type != TRACK_OF_PROCESS && event->pid
                                ? tracks_find(tracks, event, TRACK_OF_PROCESS, NULL)->uuid
                                : 0;
    const size_t packet = perfetto_begin_packet(out), descriptor = pb_begin(out, PACKET_TRACK);
    pb_put_number(out, TRACK_UUID, uuid);
    if (named) {
        pb_put_nonzero(out, TRACK_PARENT, parent);
        perfetto_put_text(out, TRACK_NAME, name);
    }
    if (type == TRACK_OF_PROCESS)
        describe_process(out, event, pid, name_of(tracks, pid, pid));
    else if (type == TRACK_OF_THREAD)
        describe_thread(out, pid, tid, name_of(tracks, pid, tid));
    else if (type >= TRACK_OF_BYTES)
        describe_counter(out, type);
    pb_end(out, descriptor);
    pb_end(out, packet);

    track = g_new(struct track, 1);
    *track = (struct track){.uuid = uuid};
    g_hash_table_add(tracks->by_uuid, track);
    return track;
}

void tracks_name(struct tracks *tracks, const struct thread_name *thread)
{
    const uint32_t pid = unique_id(tracks, thread->host, thread->pid);
    const uint32_t tid = unique_id(tracks, thread->host, thread->tid);
    const uint64_t uuid = uuid_of(TRACK_OF_THREAD, pid, tid);

    if (g_hash_table_size(tracks->names) >= MAX_TRACKS)
        g_hash_table_remove_all(tracks->names);
    g_hash_table_insert(tracks->names, GSIZE_TO_POINTER(uuid),
                        g_strndup(thread->name, MAX_NAME_BYTES));
    /* A track that is forgotten is described again, with its new name. */
    g_hash_table_remove(tracks->by_uuid, &uuid);
    if (pid == tid)
        g_hash_table_remove(tracks->by_uuid, &(uint64_t){uuid_of(TRACK_OF_PROCESS, pid, 0)});
}
