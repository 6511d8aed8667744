#include "runtimes/onednn/partitions.h"

#include "base/text.h"
#include "runtimes/onednn/printout.h"
#include "runtimes/onednn/trial.h"

#include <inttypes.h>

#define COMPILE "dnnl_graph_partition_compile"
#define EXECUTE "dnnl_graph_compiled_partition_execute"
#define GET_KIND \
    "_Z29dnnl_graph_partition_get_kindPK20dnnl_graph_partitionPN4dnnl4impl5graph16partition_kind_" \
    "tE"
#define NAME_KIND_OF_PARTITION \
    "_ZN4dnnl4impl5graph5utils18partition_kind2strB5cxx11ENS1_16partition_kind_tE"

#define OBJECT_BYTES (1 << 20)
#define SHORT_STRING 16 /* where a std::string keeps a short text */
#define MARKED_ENGINE (NUMBERED + 0x1000)
#define MARKED_DATA (NUMBERED + 0x2000)

/* The fields that an accessor reads: of its object, and of the one that all its pointers lead to.
 */
struct reads {
    int outer, inner;
};

static bool note_read(uint64_t address, void *bytes, size_t size, void *context)
{
    struct reads *reads = context;
    const uint64_t offset = address - FAKE_DESCRIPTOR;
    const uint64_t value = offset < OBJECT_BYTES ? FAKE_DESCRIPTOR + OBJECT_BYTES : 0;
    int *lowest = offset < OBJECT_BYTES ? &reads->outer : &reads->inner;

    if (offset >= 2 * OBJECT_BYTES || size > sizeof value)
        return false;
    *lowest = (int)MIN((unsigned)*lowest, offset % OBJECT_BYTES);
    return memcpy(bytes, &value, size);
}

static struct reads reads_of(const struct library *library, uint64_t getter)
{
    struct reads reads = {-1, -1};
    struct evaluation call = {
        .arguments = {FAKE_DESCRIPTOR, SCRATCH(0)}, .read = note_read, .context = &reads};

    return evaluate(library->evaluator, getter, &call) ? reads : (struct reads){-1, -1};
}

static bool learn_tensors(struct library *library)
{
    struct trial trial = {{GIVEN, NUMBERED, MARKED_ENGINE, MARKED_DATA}, .gives_status = true};
    const size_t dims = offsetof(struct logical_tensor, dims);

    if (!trial_run(library, library_function(library, "dnnl_graph_tensor_create"), &trial))
        return false;
    const int description = trial_find(trial.made, NUMBERED, sizeof(uint64_t), 0);
    const int engine = trial_find(trial.made, MARKED_ENGINE, sizeof(uint64_t), 0);
    const int data = trial_find(trial.made, MARKED_DATA, sizeof(uint64_t), 0);
    const struct reads kind = reads_of(library, library_function(library, "dnnl_engine_get_kind"));

    library->layout.graph.tensor_description = description;
    library->layout.graph.tensor_engine = engine;
    library->layout.graph.tensor_data = data;
    if (engine >= 0 && data >= 0 && kind.outer > 0) {
        library->layout.graph.engine_impl = kind.inner < 0 ? 0 : kind.outer;
        library->layout.graph.engine_kind = kind.inner < 0 ? kind.outer : kind.inner;
    }
    return description >= 0 &&
           trial_find(trial.made, NUMBERED + dims, sizeof(uint64_t), 0) == description + (int)dims;
}

/* An operation's name is its first string, which points into itself while it is short. */
static uint32_t learn_name(const struct library *library)
{
    struct trial trial = {{GIVEN, 1, 1, GIVEN + SHORT_STRING}, .gives_status = true};

    if (!trial_run(library, library_function(library, "dnnl_graph_op_create"), &trial))
        return 0;
    for (int offset = 0; offset < TRIAL_BYTES; offset += sizeof(uint64_t))
        if (trial_find(trial.made, MADE + offset + SHORT_STRING, sizeof(uint64_t), 0) == offset)
            return offset;
    return 0;
}

static void learn_operations(struct library *library)
{
    const struct reads count =
        reads_of(library, library_function(library, "dnnl_graph_partition_get_op_num"));
    struct trial trial = {{GIVEN, NUMBERED}, .gives_status = true};

    if (count.outer <= 0 || count.inner < 0 ||
        !trial_run(library, library_function(library, "dnnl_graph_compiled_partition_create"),
                   &trial))
        return;
    const int impl = trial_find(trial.made, NUMBERED + count.outer, sizeof(uint64_t), 0);
    if (impl < count.outer)
        return;
    library->layout.graph.compiled_source = impl - count.outer;
    library->layout.graph.partition_impl = count.outer;
    library->layout.graph.impl_operations = count.inner;
    library->layout.graph.operation_name = learn_name(library);
}

static bool plan_function(struct library *library, const char *name, uint16_t function,
                          struct plan *plan)
{
    const struct symbol *symbol = symbols_get(library->symbols, name);

    return !symbol || plan_add_span(plan, symbol, function, RESULT_NEEDED, NULL);
}

void partitions_plan(struct library *library, const struct tt_filter *filter, struct plan *plan)
{
    const bool executes = filter_admits(filter, TT_KIND_EXEC, TT_GRAPH);
    const bool compiles = filter_admits(filter, TT_KIND_CREATE, TT_GRAPH);

    if (!(executes || compiles) || !library_function(library, EXECUTE))
        return;
    if (!learn_tensors(library)) {
        notice("%s: oneDNN's graph API is not traced: the layout of its tensors cannot be learnt",
               library->file->path);
        return;
    }
    learn_operations(library);
    if ((compiles && !plan_function(library, COMPILE, ONEDNN_COMPILE, plan)) ||
        (executes && !(plan_function(library, EXECUTE, ONEDNN_PARTITION, plan) &&
                       plan_function(library, EXECUTE "_v2", ONEDNN_PARTITION_V2, plan))))
        notice("%s: oneDNN's graph API is traced only in part: cannot find every way out of the "
               "machine code",
               library->file->path);
}

static uint64_t find_function(const struct library *library, const char *name)
{
    g_autofree struct symbol *symbol = symbol_find(library->file, SYMBOLS_ALL, name);

    return symbol ? symbol->address : 0;
}

static void learn_identity(struct partitions *partitions, const struct library *library)
{
    const struct onednn_partition *any = NULL;
    const int id =
        reads_of(library, library_function(library, "dnnl_graph_partition_get_id")).outer;
    const int kind = reads_of(library, find_function(library, GET_KIND)).inner;
    const bool has_heads = library->layout.graph.partition_impl;

    partitions->is_learnt = true;
    partitions->id = has_heads && id + sizeof(uint64_t) <= sizeof any->head && id >= 0 ? id : -1;
    partitions->kind =
        has_heads && kind + sizeof(uint32_t) <= sizeof any->impl_head && kind >= 0 ? kind : -1;
    partitions->name_kind = find_function(library, NAME_KIND_OF_PARTITION);
}

/* The function gives a std::string, which it either builds from a constant or fills itself. */
static void learn_kind_name(const struct partitions *partitions, const struct library *library,
                            uint32_t kind, char name[MAX_KIND_NAME])
{
    struct trial trial = {.arguments = {GIVEN, kind}};
    g_autofree char *text = NULL;

    if (trial_run(library, partitions->name_kind, &trial))
        text = trial.text ? elf_read_string(library->file, trial.text, MAX_KIND_NAME)
               : trial.made_size
                   ? g_strndup((const char *)trial.made, MAX_KIND_NAME)
                   : g_strndup((const char *)trial.given + SHORT_STRING, SHORT_STRING);
    g_strlcpy(name, text && *text && !g_str_has_prefix(text, "unknown") ? text : LEFT_OUT,
              MAX_KIND_NAME);
}

static const char *kind_of(struct partitions *partitions, const struct library *library,
                           const struct onednn_partition *partition)
{
    uint32_t kind = MAX_PARTITION_KINDS;

    if (partitions->kind >= 0)
        memcpy(&kind, partition->impl_head + partitions->kind, sizeof kind);
    if (kind >= MAX_PARTITION_KINDS)
        return LEFT_OUT;
    if (!*partitions->kinds[kind])
        learn_kind_name(partitions, library, kind, partitions->kinds[kind]);
    return partitions->kinds[kind];
}

static bool has_shape(const struct logical_tensor *tensor)
{
    bool is_known = tensor->rank >= 0 && tensor->rank <= TT_MAX_RANK;

    for (int i = 0; is_known && i < tensor->rank; i++)
        is_known = tensor->dims[i] >= 0;
    return is_known;
}

/* f32:3:strided:constant:16x8:8s1. oneDNN prints a scalar as if it had a dimension. */
static void append_tensor(GString *out, struct library *library,
                          const struct logical_tensor *tensor)
{
    static const char *const layouts[] = {"undef", "any", "strided", "opaque"};
    static const char *const properties[] = {"undef", "variable", "constant", "host_scalar"};
    const bool has_dims = has_shape(tensor) && tensor->rank;

    g_string_append_printf(
        out, "%s:%" PRIu64 ":%s:%s:", library_name(library, NAME_DATA_TYPE, tensor->data_type),
        tensor->id,
        tensor->layout_type < G_N_ELEMENTS(layouts) ? layouts[tensor->layout_type] : LEFT_OUT,
        tensor->property < G_N_ELEMENTS(properties) ? properties[tensor->property] : LEFT_OUT);
    if (has_dims)
        text_append_dims(out, tensor->dims, tensor->rank, 'x');
    g_string_append(out, has_dims ? ":" : LEFT_OUT ":");
    if (tensor->layout_type == LAYOUT_STRIDED && has_dims)
        text_append_dims(out, tensor->strides, tensor->rank, 's');
    else if (tensor->layout_type == LAYOUT_OPAQUE)
        text_append_unsigned(out, tensor->strides[0]);
    else
        g_string_append(out, tensor->layout_type == LAYOUT_ANY ? "any" : LEFT_OUT);
}

static void add_tensors(GString *out, struct library *library,
                        const struct onednn_partition *partition, struct event *event)
{
    for (unsigned i = 0; i < partition->input_count + partition->output_count; i++) {
        const struct logical_tensor *given = &partition->tensors[i];
        const bool is_input = i < partition->input_count;
        struct tensor *tensor = event_add_tensor(event, is_input ? TENSOR_IN : TENSOR_OUT,
                                                 library_dtype(library, given->data_type));
        g_string_append_printf(out, "%s%s%u_", i ? " " : "", is_input ? "in" : "out",
                               is_input ? i : i - partition->input_count);
        append_tensor(out, library, given);
        tensor->device = partition->engine_kind == ENGINE_GPU ? "gpu" : "cpu";
        if (!has_shape(given))
            continue;
        tensor->rank = given->rank;
        memcpy(tensor->shape, given->dims, sizeof given->dims);
        if (given->layout_type == LAYOUT_STRIDED)
            tensor_set_strides(tensor, given->strides);
    }
}

static void claim_elements(struct event *event, enum tensor_role role, uint32_t offered)
{
    unsigned index = 0;

    for (unsigned i = 0; i < event->tensor_count && index < ONEDNN_MAX_PORTS; i++) {
        if (event->tensors[i].role != role)
            continue;
        event->tensors[i].slot = offered >> index & 1 ? index + 1 : 0;
        index++;
    }
}

/* engine,id,kind,operations,formats,tensors,fpmath,implementation,backend */
static void describe(struct partitions *partitions, struct library *library,
                     const struct onednn_partition *partition, struct event *event)
{
    const char *kind = kind_of(partitions, library, partition);
    g_autoptr(GString) names = g_string_new(NULL), info = g_string_new(NULL);
    uint64_t id;

    event->name = strcmp(kind, LEFT_OUT) == 0 ? "partition" : kind;
    if (partition->engine_kind == ENGINE_CPU || partition->engine_kind == ENGINE_GPU)
        event->engine = partition->engine_kind == ENGINE_CPU ? "cpu" : "gpu";
    g_string_append_printf(info, "%s,", *event->engine ? event->engine : LEFT_OUT);
    if (partitions->id >= 0) {
        memcpy(&id, partition->head + partitions->id, sizeof id);
        event_add_int(event, "partition", (int64_t)id);
        text_append_unsigned(info, id);
    }
    for (unsigned i = 0; i < partition->operation_count; i++)
        g_string_append_printf(names, "%s%.*s", i ? ";" : "", ONEDNN_MAX_NAME, partition->names[i]);
    if (names->len)
        event_add_text(event, NODE_KEY, event_keep(event, names->str, names->len));
    g_string_append_printf(info, "%s,%s,%s," LEFT_OUT ",", partitions->id >= 0 ? "" : LEFT_OUT,
                           kind, partition->operation_count ? names->str : LEFT_OUT);
    add_tensors(info, library, partition, event);
    g_string_append(info, "," LEFT_OUT "," LEFT_OUT "," LEFT_OUT);
    if (event->kind == TT_KIND_EXEC && !partition->cut)
        event_add_text(event, "info", event_keep(event, info->str, info->len))->lengthy = true;
}

void partition_decode(struct partitions *partitions, struct library *library,
                      const struct envelope *envelope, struct event *event)
{
    const struct onednn_partition *partition = (const void *)(envelope + 1);
    uint32_t offered;

    memcpy(&offered, envelope + 1, sizeof offered);
    if (envelope->type == RECORD_OPEN) {
        if (!partitions->is_learnt)
            learn_identity(partitions, library);
        event->kind = envelope->function == ONEDNN_COMPILE ? TT_KIND_CREATE : TT_KIND_EXEC;
        event->components = TT_GRAPH;
        event->cut = partition->cut;
        describe(partitions, library, partition, event);
    }
    claim_elements(event, envelope->type == RECORD_OPEN ? TENSOR_IN : TENSOR_OUT, offered);
}
