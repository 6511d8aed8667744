#include "runtimes/cuda/handles.h"

#include <inttypes.h>

/* Nothing tells when a handle is freed, so the table is emptied when it has this many, or when
 * sources have added this much. */
#define MAX_HANDLES 65536
#define MAX_SOURCE_BYTES (64 << 20)

struct handle {
    uint64_t pid, value;
    char *name;
    GString *source;   /* or NULL */
    bool lacks_source; /* in part or whole, though it was asked for */
};

struct handles {
    GHashTable *all;
    size_t source_bytes;
};

static guint handle_hash(const void *pointer)
{
    const struct handle *handle = pointer;

    return (handle->value >> 4) * 31 + handle->pid;
}

static gboolean handle_equal(const void *first, const void *second)
{
    const struct handle *one = first, *other = second;

    return one->pid == other->pid && one->value == other->value;
}

static void handle_free(void *pointer)
{
    struct handle *handle = pointer;

    if (handle->source)
        g_string_free(handle->source, true);
    g_free(handle->name);
    g_free(handle);
}

struct handles *handles_new(void)
{
    struct handles *handles = g_new0(struct handles, 1);

    handles->all = g_hash_table_new_full(handle_hash, handle_equal, handle_free, NULL);
    return handles;
}

void handles_free(struct handles *handles)
{
    g_hash_table_unref(handles->all);
    g_free(handles);
}

static struct handle *find(const struct handles *handles, uint32_t pid, uint64_t value)
{
    return g_hash_table_lookup(handles->all, &(struct handle){.pid = pid, .value = value});
}

/* A piece that follows a lost one is dropped. */
static void add_piece(struct handles *handles, struct handle *program, const struct cuda_call *call,
                      size_t size)
{
    const char *text = (const char *)(call + 1);

    if (!program || call->arguments[1] != (program->source ? program->source->len : 0))
        return;
    program->source = g_string_append_len(program->source ?: g_string_new(NULL), text,
                                          (gssize)strnlen(text, size));
    program->lacks_source = call->cut;
    handles->source_bytes += size;
}

void handles_learn(struct handles *handles, const struct envelope *envelope,
                   const struct cuda_call *call, size_t size)
{
    if (call->arguments[2] == CUDA_SOURCE_PIECE) {
        add_piece(handles, find(handles, envelope->pid, call->arguments[0]), call, size);
        return;
    }
    const bool is_alias = CUDA_FORM(envelope->function) == CUDA_ALIAS;
    const struct handle *original =
        is_alias ? find(handles, envelope->pid, call->arguments[1]) : NULL;
    const struct handle handle = {envelope->pid, call->arguments[0],
                                  original ? g_strdup(original->name)
                                           : g_strndup((const char *)(call + 1), size),
                                  .lacks_source = call->arguments[2] == CUDA_SOURCE_FOLLOWS};

    if (g_hash_table_size(handles->all) == MAX_HANDLES ||
        handles->source_bytes > MAX_SOURCE_BYTES) {
        g_hash_table_remove_all(handles->all);
        handles->source_bytes = 0;
    }
    g_hash_table_add(handles->all, g_memdup2(&handle, sizeof handle));
}

/* A handle that was made before tracing began has no known name, so its value is shown. */
void handles_describe(const struct handles *handles, uint64_t value, struct event *event)
{
    const struct handle *handle = find(handles, event->pid, value);
    const char *name = handle ? handle->name : "";
    char number[sizeof "0x" + 16];

    if (!*name) {
        g_snprintf(number, sizeof number, "0x%" PRIx64, value);
        name = number;
    }
    event->name = event_keep(event, name, strlen(name));
    if (handle && handle->source)
        event_add_text(event, SOURCE_KEY,
                       event_keep(event, handle->source->str, handle->source->len));
    event->cut |= handle && handle->lacks_source;
}
