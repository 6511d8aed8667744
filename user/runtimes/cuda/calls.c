#include "runtimes/cuda/calls.h"

#include "runtimes/cuda/functions.h"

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

static void open_launch(struct handles *handles, enum cuda_form form, const struct cuda_call *call,
                        struct event *event)
{
    if (form == CUDA_LAUNCH_GRAPH) {
        event->name = "graph";
        event_add_int(event, STREAM_KEY, call->arguments[1]);
        return;
    }
    handles_describe(handles, call->arguments[form == CUDA_LAUNCH_EX], event);
    if (call->cut)
        return;
    add_size(event, GRID_KEY, call->launch.grid);
    add_size(event, "block", call->launch.block);
    event_add_int(event, "shared", call->launch.shared);
    event_add_int(event, STREAM_KEY, call->launch.stream);
}

static void open_compile(struct handles *handles, const struct cuda_function *function,
                         const struct cuda_call *call, size_t text_size, struct event *event)
{
    char *text = event_keep(event, call + 1, text_size);

    if (function->form != CUDA_COMPILE) {
        event->name = *text ? text : function->name;
        return;
    }
    handles_describe(handles, call->arguments[0], event);
    for (size_t i = 0; i + 1 < text_size; i++)
        if (!text[i])
            text[i] = ' ';
    if (*text)
        event_add_text(event, "options", text);
}

static void open_call(struct handles *handles, const struct cuda_function *function,
                      const struct cuda_call *call, size_t text_size, struct event *event)
{
    event->kind = cuda_kind(function->form);
    event->components = cuda_components(function->form);
    event->engine = "gpu";
    event->cut = call->cut;
    if (event->kind == TT_KIND_MEMORY)
        open_memory(function, call->arguments, event);
    else if (event->kind == TT_KIND_EXEC)
        open_launch(handles, function->form, call, event);
    else
        open_compile(handles, function, call, text_size, event);
    event_add_text(event, "call", function->name);
}

static void close_call(enum cuda_form form, uint32_t status, const struct cuda_outputs *outputs,
                       struct event *event)
{
    if (outputs->process_cpu_ns) {
        event_add_int(event, CPU_NS_KEY, outputs->cpu_ns)->lengthy = true;
        event_add_int(event, PROCESS_CPU_NS_KEY, outputs->process_cpu_ns)->lengthy = true;
    }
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

void cuda_decode_call(struct handles *handles, const struct envelope *envelope, const void *payload,
                      struct event *event)
{
    const struct cuda_function *function = &cuda_functions[CUDA_ROW(envelope->function)];

    if (envelope->type == RECORD_OPEN)
        open_call(handles, function, payload, envelope->size - sizeof(struct cuda_call), event);
    else if (envelope->type == RECORD_CLOSE)
        close_call(function->form, envelope->call.result, payload, event);
    else /* an event with no component is never selected */
        handles_learn(handles, envelope, payload, envelope->size - sizeof(struct cuda_call));
}
