#include "runtimes/cuda/calls.h"

#include "runtimes/cuda/functions.h"

#include <inttypes.h>
#include <string.h>

/* Bounds the table's memory, as a name may have 4 KiB. A full table is emptied. */
#define MAX_NAMES 65536

struct handle {
    uint64_t pid, value;
};

static guint handle_hash(const void *pointer)
{
    const struct handle *handle = pointer;

    return (handle->value >> 4) * 31 + handle->pid;
}

static gboolean handle_equal(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(struct handle)) == 0;
}

GHashTable *cuda_names_new(void)
{
    return g_hash_table_new_full(handle_hash, handle_equal, g_free, g_free);
}

static const char *name_of(GHashTable *names, uint32_t pid, uint64_t value)
{
    return g_hash_table_lookup(names, &(struct handle){pid, value});
}

static void learn_name(GHashTable *names, const struct envelope *envelope,
                       const struct cuda_call *call)
{
    const struct handle handle = {envelope->pid, call->arguments[0]};
    char *name = CUDA_FORM(envelope->function) == CUDA_ALIAS
                     ? g_strdup(name_of(names, envelope->pid, call->arguments[1]))
                     : g_strndup((const char *)(call + 1), envelope->size - sizeof *call);

    if (g_hash_table_size(names) == MAX_NAMES)
        g_hash_table_remove_all(names);
    g_hash_table_insert(names, g_memdup2(&handle, sizeof handle), name);
}

/* A handle that was made before tracing began has no known name, so its value is shown. */
static void set_name(GHashTable *names, uint64_t value, struct event *event)
{
    const char *name = name_of(names, event->pid, value);
    char number[sizeof "0x" + 16];

    if (!name || !*name) {
        g_snprintf(number, sizeof number, "0x%" PRIx64, value);
        name = number;
    }
    event->name = event_keep(event, name, strlen(name));
}

static void open_memory(const struct cuda_function *function, const uint64_t *arguments,
                        struct event *event)
{
    if (function->form == CUDA_COPY || function->form == CUDA_COPY_PEER) {
        event->name = "copy";
        event_add_int(event, BYTES_KEY, arguments[function->form == CUDA_COPY ? 2 : 4]);
        if (function->from) {
            event_add_text(event, "from", function->from);
            event_add_text(event, "to", function->to);
        }
        return;
    }
    event->engine = function->to;
    event->name = function->form == CUDA_FREE ? "free" : "alloc";
    if (function->form == CUDA_FREE) {
        event_add_int(event, ADDRESS_KEY, arguments[0]);
    } else if (function->form == CUDA_ALLOC) {
        event_add_int(event, BYTES_KEY, arguments[1]);
    } else {
        event_add_int(event, "row_bytes", arguments[2]);
        event_add_int(event, "rows", arguments[3]);
    }
}

static void add_size(struct event *event, const char *key, const uint32_t size[3])
{
    int64_t *sides = event_add_ints(event, key, 3);

    for (int i = 0; i < 3; i++)
        sides[i] = size[i];
}

static void open_launch(GHashTable *names, enum cuda_form form, const struct cuda_call *call,
                        struct event *event)
{
    if (form == CUDA_LAUNCH_GRAPH) {
        event->name = "graph";
        event_add_int(event, STREAM_KEY, call->arguments[1]);
        return;
    }
    set_name(names, call->arguments[form == CUDA_LAUNCH_EX], event);
    if (call->cut)
        return;
    add_size(event, GRID_KEY, call->launch.grid);
    add_size(event, "block", call->launch.block);
    event_add_int(event, "shared", call->launch.shared);
    event_add_int(event, STREAM_KEY, call->launch.stream);
}

static void open_compile(GHashTable *names, const struct cuda_function *function,
                         const struct cuda_call *call, size_t text_size, struct event *event)
{
    char *text = event_keep(event, call + 1, text_size);

    if (function->form != CUDA_COMPILE) {
        event->name = *text ? text : function->name;
        return;
    }
    set_name(names, call->arguments[0], event);
    for (size_t i = 0; i + 1 < text_size; i++)
        if (!text[i])
            text[i] = ' ';
    if (*text)
        event_add_text(event, "options", text);
}

static void open_call(GHashTable *names, const struct cuda_function *function,
                      const struct cuda_call *call, size_t text_size, struct event *event)
{
    event->kind = cuda_kind(function->form);
    event->components = cuda_components(function->form);
    event->engine = "gpu";
    event->cut = call->cut;
    if (event->kind == TT_KIND_MEMORY)
        open_memory(function, call->arguments, event);
    else if (event->kind == TT_KIND_EXEC)
        open_launch(names, function->form, call, event);
    else
        open_compile(names, function, call, text_size, event);
    event_add_text(event, "call", function->name);
}

static void close_call(enum cuda_form form, uint32_t status, const struct cuda_outputs *outputs,
                       struct event *event)
{
    if (status) {
        event->status = STATUS_FAILED;
        event_add_int(event, STATUS_KEY, status);
        return;
    }
    if (form == CUDA_ALLOC_PITCH)
        event_add_int(event, BYTES_KEY, outputs->pitch * event_int(event, "rows", 0));
    if (form == CUDA_ALLOC || form == CUDA_ALLOC_PITCH)
        event_add_int(event, ADDRESS_KEY, outputs->address);
}

void cuda_decode_call(GHashTable *names, const struct envelope *envelope, const void *payload,
                      struct event *event)
{
    const struct cuda_function *function = &cuda_functions[CUDA_ROW(envelope->function)];

    if (envelope->type == RECORD_OPEN)
        open_call(names, function, payload, envelope->size - sizeof(struct cuda_call), event);
    else if (envelope->type == RECORD_CLOSE)
        close_call(function->form, envelope->call.result, payload, event);
    else
        learn_name(names, envelope, payload); /* an event with no component is never selected */
}
