#include "runtimes/halide/records.h"

#include "event/pipeline_step.h"
#include "runtimes/halide/types.h"

#include <string.h>

/* Halide counts dimensions from the innermost. */
static void add_buffer(struct event *event, enum tensor_role role,
                       const struct halide_argument *argument)
{
    const struct halide_buffer *buffer = &argument->buffer;
    struct tensor *tensor = event_add_tensor(event, role, dtype_name(TT_DTYPE_UNKNOWN));
    int64_t strides[TT_MAX_RANK];

    if (!argument->readable || (uint32_t)buffer->rank > TT_MAX_RANK) {
        event->cut = true;
        return;
    }
    tensor->dtype = dtype_name(halide_dtype(buffer->type));
    tensor->rank = buffer->rank;
    for (int i = 0; i < tensor->rank; i++) {
        tensor->shape[i] = argument->dimensions[tensor->rank - 1 - i].extent;
        strides[i] = argument->dimensions[tensor->rank - 1 - i].stride;
    }
    tensor_set_strides(tensor, strides);
    if (buffer->device)
        event->engine = tensor->device = "gpu";
    else if (!buffer->host && !event_attribute(event, "query"))
        event_add_text(event, "query", "bounds");
}

/* Inputs have their contents at the entry and outputs at the exit. Halide lists inputs first. */
static void claim_contents(struct event *event, enum tensor_role role)
{
    for (unsigned i = 0; i < event->tensor_count && !event_attribute(event, "query"); i++)
        if (event->tensors[i].role == role)
            event->tensors[i].slot = i + 1;
}

static void open_pipeline(const struct pipeline *pipeline, const struct halide_argument *arguments,
                          size_t count, struct event *event)
{
    event->name = pipeline->symbol->name;
    event->cut = pipeline->cut;
    for (unsigned i = 0; i < count; i++)
        add_buffer(event, pipeline->buffers.outputs >> i & 1 ? TENSOR_OUT : TENSOR_IN,
                   &arguments[i]);
    claim_contents(event, TENSOR_IN);
}

static void open_loop(const struct halide_file *file, const struct halide_loop *call,
                      struct event *event)
{
    const struct loop *loop = g_hash_table_lookup(file->pipelines->loops,
                                                  GSIZE_TO_POINTER(file->loop_probe + call->body));

    event->name = loop ? loop->func : "halide_do_par_for";
    if (loop) {
        event_add_text(event, "parallel", loop->variable);
        event_add_int(event, "stage", loop->stage);
    }
    event_add_int(event, "tasks", call->extent);
}

static void decode_exec(const struct halide_file *file, const struct envelope *envelope,
                        const void *payload, struct event *event)
{
    const int32_t status = (int32_t)envelope->call.result;

    event->kind = TT_KIND_EXEC;
    event->components = TT_PIPELINE;
    if (envelope->type == RECORD_CLOSE) {
        if (status) {
            event->status = STATUS_FAILED;
            event_add_int(event, STATUS_KEY, status);
        } else {
            claim_contents(event, TENSOR_OUT);
        }
    } else if (envelope->function == HALIDE_PARALLEL_LOOP) {
        open_loop(file, payload, event);
    } else {
        open_pipeline(&g_array_index(file->pipelines->all, struct pipeline,
                                     envelope->function - HALIDE_PIPELINES),
                      payload, envelope->size / sizeof(struct halide_argument), event);
    }
}

static void decode_memory(const struct envelope *envelope, const int64_t *bytes,
                          struct event *event)
{
    event->kind = TT_KIND_MEMORY;
    event->components = TT_MEMORY;
    event->name = envelope->function == HALIDE_MALLOC ? "alloc" : "free";
    if (envelope->type == RECORD_OPEN)
        event_add_int(event, BYTES_KEY, *bytes);
    else if (envelope->call.result)
        event_add_int(event, ADDRESS_KEY, (int64_t)envelope->call.result);
    else
        event->status = STATUS_FAILED;
}

static void decode_error(const char *text, size_t size, struct event *event)
{
    event->kind = TT_KIND_ERROR;
    event->components = TT_PIPELINE;
    event->engine = "";
    event->name = g_strchomp(event_keep(event, text, size));
    event->cut = size == HALIDE_MAX_TEXT;
}

void halide_decode(struct source *source, const struct envelope *envelope, const void *payload,
                   struct event *event)
{
    if (envelope->type != RECORD_CLOSE)
        event->engine = "cpu";
    if (envelope->function == HALIDE_ERROR)
        decode_error(payload, envelope->size, event);
    else if (envelope->function == HALIDE_MALLOC || envelope->function == HALIDE_FREE)
        decode_memory(envelope, payload, event);
    else
        decode_exec(source->state, envelope, payload, event);
}

void halide_receive_step(struct source *source, const struct envelope *envelope,
                         const void *payload, struct timeline *timeline)
{
    const struct halide_step *record = payload;
    const struct halide_trace_event *original = &record->event;
    const char *coordinates = (const char *)(record + 1);
    const char *value = coordinates + record->coordinates_size, *name = value + record->value_size;
    const struct place place = {envelope->pid, envelope->tid, ADAPTER_STACK, 0};
    struct event *event = timeline_draft(timeline, &place, envelope->time_ns);
    const struct tt_step step = {.code = original->code,
                                 .id = record->id,
                                 .parent = original->parent,
                                 .dtype = halide_dtype(original->type),
                                 .lanes = original->type.lanes,
                                 .value_index = original->value_index,
                                 .coordinate_count = record->coordinates_size / sizeof(int32_t),
                                 .coordinates = (const int32_t *)coordinates,
                                 .value = record->value_size ? value : NULL,
                                 .tag =
                                     event_keep(event, name + record->name_size, record->tag_size)};

    event->runtime = source->runtime->name;
    event->name = event_keep(event, name, record->name_size);
    event->engine = "cpu";
    event->cut = record->cut;
    timeline_emit_step(timeline, event, ADAPTER_STACK, &step);
}
