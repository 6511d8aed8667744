/* Stock oneDNN, as a library of its own or linked into another. */
#include "decode/runtime.h"
#include "decode/shortfall.h"
#include "runtimes/onednn/descriptions.h"
#include "runtimes/onednn/info.h"
#include "runtimes/onednn/messages.h"
#include "runtimes/onednn/partitions.h"
#include "runtimes/onednn/quantization.h"
#include "runtimes/onednn/storage.h"
#include "runtimes/onednn/ukernels.h"

#include "onednn/onednn.skel.h"

#include <string.h>

#define EXECUTE "dnnl_primitive_execute"
#define CREATE "dnnl_primitive_create"
#define FAILURE_KINDS (KIND_BIT(TT_KIND_ERROR) | KIND_BIT(TT_KIND_DISPATCH))

struct onednn {
    struct library *library;
    GHashTable *descriptions;
    const char *functions[ONEDNN_DESCRIPTORS + ONEDNN_MAX_DESCRIPTORS];
    struct partitions partitions;
    struct ukernels ukernels;
    struct arguments arguments; /* of the record in hand */
};

static void free_state(void *state)
{
    struct onednn *onednn = state;

    library_free(onednn->library);
    g_hash_table_unref(onednn->descriptions);
    g_free(onednn);
}

static bool recognise(struct source *source, GError **error)
{
    struct library *library = library_learn(source->file, error);

    if (!library)
        return false;
    struct onednn *onednn = source->state = g_new0(struct onednn, 1);
    onednn->library = library;
    onednn->descriptions = descriptions_new();
    onednn->functions[ONEDNN_EXECUTE] = EXECUTE;
    onednn->functions[ONEDNN_CREATE] = CREATE;
    source->version = g_strdup_printf("%d.%d.%d", library->version.major, library->version.minor,
                                      library->version.patch);
    source->summary = g_strconcat(
        "uprobes on " EXECUTE " and " CREATE ", ",
        library->layout.has_info ? "reading oneDNN's own lines" : "decoding oneDNN's objects",
        messages_kinds(library) ? "; its messages" : "",
        library_function(library, "dnnl_graph_partition_compile") ? "; the graph API" : "",
        library_function(library, "dnnl_brgemm_execute") ? "; the ukernel API" : "", NULL);
    source->kinds =
        KIND_BIT(TT_KIND_EXEC) | KIND_BIT(TT_KIND_CREATE) | FAILURE_KINDS | messages_kinds(library);
    return true;
}

static bool plan_span(struct source *source, enum onednn_function function, GError **error)
{
    const struct onednn *onednn = source->state;
    const struct symbol *symbol =
        symbols_get(onednn->library->symbols, onednn->functions[function]);

    return symbol ? plan_add_span(&source->plan, symbol, function, RESULT_NEEDED, error)
                  : fail(error, "it has no %s", onednn->functions[function]);
}

static void plan_look_ups(struct source *source)
{
    const struct library *library = ((const struct onednn *)source->state)->library;
    g_autofree struct symbol *method = g_malloc0(sizeof *method + 1);
    bool whole = true;

    for (size_t i = 0; i < G_N_ELEMENTS(library->look_ups); i++) {
        method->address = library->look_ups[i];
        whole &= plan_add_span(&source->plan, method, ONEDNN_LOOK_UP, RESULT_UNUSED, NULL);
    }
    if (!whole)
        notice("%s: creates come without their cache state: cannot find where it is known",
               source->file->path);
}

/* dnnl_convolution_forward_primitive_desc_create; in 2.x, dnnl_convolution_forward_desc_init and
 * then dnnl_primitive_desc_iterator_create. Gives the bit of its component, or -1. */
static int descriptor_bit_of(const struct symbol *symbol)
{
    const char *name = symbol->name + strlen("dnnl_");

    if (!symbol->is_function || strchr(name, '.') || g_str_has_prefix(name, "memory_") ||
        !(strstr(name, "primitive_desc_create") || strstr(name, "_desc_init") ||
          strstr(name, "iterator_create")))
        return -1;
    if (strstr(name, "lstm") || strstr(name, "gru") || strstr(name, "rnn"))
        name = "rnn";
    else if (strstr(name, "softmax"))
        name = "softmax";
    else if (g_str_has_prefix(name, "dilated_"))
        name += strlen("dilated_");
    for (int bit = 1; UINT64_C(1) << bit & PRIMITIVE_COMPONENTS; bit++)
        if (g_str_has_prefix(name, component_bit_name(bit)))
            return bit;
    return 0;
}

struct descriptors {
    uint64_t addresses[ONEDNN_MAX_DESCRIPTORS];
    unsigned count;
};

/* Only the status matters, so only the exits are probed: those of the function at `address`, and
 * those of the helpers that it ends by jumping to. False if some cannot be. */
static bool plan_descriptor(struct source *source, struct descriptors *planned,
                            const struct symbol *symbol, uint64_t address)
{
    struct onednn *onednn = source->state;
    const char **names = onednn->functions + ONEDNN_DESCRIPTORS;
    g_autofree char *imported = plt_stub_name(source->file, address);
    const unsigned index = planned->count;
    g_auto(FunctionSites) sites = {0};

    if (imported)
        address = library_function(onednn->library, imported);
    for (unsigned i = 0; i < planned->count; i++) {
        if (planned->addresses[i] == address) {
            names[i] = names[i] == symbol->name ? symbol->name : "the making of a descriptor";
            return true;
        }
    }
    if (index == ONEDNN_MAX_DESCRIPTORS ||
        !function_sites_find(source->file, address, address == symbol->address ? symbol->size : 0,
                             RESULT_NEEDED, &sites))
        return false;
    planned->addresses[planned->count++] = address;
    names[index] = symbol->name;
    onednn->library->layout.descriptor_bit[index] = descriptor_bit_of(symbol);
    bool whole = plan_add_exits(&source->plan, &sites, ONEDNN_DESCRIPTORS + index, NULL);
    for (unsigned i = 0; i < sites.tail_exits->len; i++)
        whole &= plan_descriptor(source, planned, symbol,
                                 g_array_index(sites.tail_exits, struct exit_site, i).callee);
    return whole;
}

static void plan_descriptors(struct source *source, const struct tt_filter *filter)
{
    const GPtrArray *symbols = ((const struct onednn *)source->state)->library->symbols->all;
    struct descriptors planned = {0};
    struct shortfall unprobed = {0};

    for (unsigned i = 0; i < symbols->len; i++) {
        const struct symbol *symbol = symbols->pdata[i];
        const int bit = descriptor_bit_of(symbol);
        if (bit >= 0 && filter->components & UINT64_C(1) << bit &&
            !plan_descriptor(source, &planned, symbol, symbol->address))
            shortfall_add(&unprobed, symbol->name);
    }
    shortfall_report(&unprobed, source->file, "not watched for failures: " NO_WAY_OUT);
}

/* PyTorch creates a primitive for each execution. When only failures are selected, whatever their
 * component, the entry of a create adds nothing, so only its exits are probed. */
static bool plan_create(struct source *source, const struct tt_filter *filter, GError **error)
{
    const struct symbol *create =
        symbols_get(((const struct onednn *)source->state)->library->symbols, CREATE);
    g_auto(FunctionSites) sites = {0};

    if (create && !(filter->kinds & KIND_BIT(TT_KIND_CREATE)) &&
        filter_admits(filter, TT_KIND_ERROR, TT_PRIMITIVE) &&
        !(filter->excluded & PRIMITIVE_COMPONENTS) &&
        function_sites_find(source->file, create->address, create->size, RESULT_NEEDED, &sites) &&
        !sites.tail_calls)
        return plan_add_exits(&source->plan, &sites, ONEDNN_CREATE, error);
    return plan_span(source, ONEDNN_CREATE, error);
}

static void report_omissions(const struct source *source)
{
    const struct library *library = ((const struct onednn *)source->state)->library;
    const char *omitted = !library->impl_attributes
                              ? "its lines: the layout of attributes cannot be learnt"
                              : quantization_omission(library);

    if (!library->layout.has_info && omitted)
        notice("oneDNN %s is decoded from its objects, which leaves out %s", source->version,
               omitted);
    if (!library->layout.memory_md)
        notice("%s: oneDNN's primitives are shown without tensors: the layout of a memory object "
               "cannot be learnt",
               source->file->path);
}

static bool plan(struct source *source, const struct selection *selection, GError **error)
{
    const struct tt_filter *filter = &selection->filter;
    const uint64_t errors = KIND_BIT(TT_KIND_ERROR);
    struct library *library = ((struct onednn *)source->state)->library;

    messages_plan(library, selection, &source->plan);
    partitions_plan(library, filter, &source->plan);
    ukernels_plan(library, filter, &source->plan);
    if (!(filter->components & ~filter->excluded & PRIMITIVE_COMPONENTS))
        return true;
    if (filter->kinds & (KIND_BIT(TT_KIND_EXEC) | KIND_BIT(TT_KIND_CREATE))) {
        quantization_learn(library);
        report_omissions(source);
    }
    if (filter->kinds & KIND_BIT(TT_KIND_EXEC) && filter_wants_elements(filter, TT_KIND_EXEC) &&
        !storage_learn(library))
        notice("%s: the elements of oneDNN's tensors are not read: the layout of their storage "
               "cannot be learnt",
               source->file->path);
    if (filter->kinds & KIND_BIT(TT_KIND_CREATE))
        plan_look_ups(source);
    if (filter->kinds & FAILURE_KINDS && !selection->sample_hz)
        plan_descriptors(source, filter);
    return (!(filter->kinds & (KIND_BIT(TT_KIND_EXEC) | errors)) ||
            plan_span(source, ONEDNN_EXECUTE, error)) &&
           (!(filter->kinds & (KIND_BIT(TT_KIND_CREATE) | errors)) ||
            plan_create(source, filter, error));
}

static bool prepare(const struct source *source, struct map_entries *stored, GError **error)
{
    const struct library *library = ((const struct onednn *)source->state)->library;

    return map_entries_add(stored, "tt_onednn_files", source->id, &library->layout,
                           sizeof library->layout, error);
}

static void decode_failure(struct onednn *onednn, const struct envelope *envelope,
                           const void *payload, struct event *event)
{
    const uint32_t status = envelope->call.result;
    g_autofree char *text = g_strdup_printf("%s returned %s", onednn->functions[envelope->function],
                                            library_name(onednn->library, NAME_STATUS, status));

    memcpy(&event->components, payload, sizeof event->components);
    event->kind = onednn_failure_kind(envelope->function, status);
    event->name = event_keep(event, text, strlen(text));
    event_add_int(event, STATUS_KEY, status);
}

static const char *describe_copy(struct onednn *onednn, uint16_t function,
                                 const struct onednn_primitive *primitive, const char *copy,
                                 struct event *event)
{
    const uint64_t skipped = primitive->impl - ONEDNN_IMPL_COPY_START(primitive->impl);
    const uint64_t start = library_function(onednn->library, onednn->functions[function]);
    struct snapshot snapshot = {
        .library = onednn->library,
        .kind = event->name,
        .load_address = onednn_load_address(primitive->probe_address, start),
        .impl = primitive->impl,
        .impl_bytes = copy + skipped,
        .impl_size = primitive->impl_size - skipped,
        .post_ops = primitive->post_ops,
        .post_ops_bytes = copy + primitive->impl_size,
        .post_ops_size = primitive->post_ops_size,
        .node_counts = primitive->node_counts,
        .nodes_size = (size_t)(primitive->node_counts[0] + primitive->node_counts[1]) *
                      onednn->library->layout.map_node_size};
    const char *info = descriptions_get(onednn->descriptions, &snapshot);
    const char *engine = info ? NULL : snapshot_engine(&snapshot);

    if (engine)
        event->engine = engine;
    return info;
}

static void decode_primitive(struct onednn *onednn, uint16_t function,
                             const struct onednn_primitive *primitive, struct event *event)
{
    static const uint8_t cache_states[] = {
        TT_CACHE_UNKNOWN,    TT_CACHE_MISS,           TT_CACHE_HIT,
        TT_CACHE_KERNEL_HIT, TT_CACHE_PERSISTENT_HIT, TT_CACHE_NESTED_HIT};
    struct library *library = onednn->library;
    const char *arguments = (const char *)(primitive + 1);
    const char *info = arguments + primitive->arguments_size;
    size_t info_size = primitive->info_size;

    event->kind = function == ONEDNN_EXECUTE ? TT_KIND_EXEC : TT_KIND_CREATE;
    event->components = onednn_components(&library->layout, primitive->kind);
    event->name = library_name(library, NAME_KIND, primitive->kind);
    event->cut = primitive->cut;
    if (primitive->cache_state < G_N_ELEMENTS(cache_states))
        event->cache_state = cache_states[primitive->cache_state];
    arguments_read(library, primitive, arguments, &onednn->arguments);
    if (primitive->impl_size) {
        info = describe_copy(onednn, function, primitive, info, event);
        info_size = info ? strlen(info) : 0;
    }
    if (info_size)
        info_apply(library, info, info_size, &onednn->arguments, event);
    arguments_describe(library, &onednn->arguments, event);
}

static void decode(struct source *source, const struct envelope *envelope, const void *payload,
                   struct event *event)
{
    struct onednn *onednn = source->state;
    const uint32_t status = envelope->call.result;
    const uint16_t function = envelope->function;

    if (function == ONEDNN_MESSAGE) {
        message_decode(onednn->library, payload, event);
    } else if (envelope->type == RECORD_POINT) {
        decode_failure(onednn, envelope, payload, event);
    } else if (envelope->size && function >= ONEDNN_BRGEMM) {
        ukernel_decode(&onednn->ukernels, onednn->library, function, payload, event);
    } else if (envelope->size && function >= ONEDNN_COMPILE) {
        partition_decode(&onednn->partitions, onednn->library, envelope, event);
    } else if (envelope->size && function == ONEDNN_EXECUTE && envelope->type == RECORD_CLOSE) {
        const struct onednn_primitive *primitive = payload;
        arguments_read(onednn->library, primitive, (const char *)(primitive + 1),
                       &onednn->arguments);
        arguments_claim_outputs(&onednn->arguments, event);
    } else if (envelope->size) {
        decode_primitive(onednn, function, payload, event);
    } else if (status) {
        event->status = STATUS_FAILED;
        event_add_int(event, STATUS_KEY, status);
    }
}

static const struct runtime_frames frames = {
    (const struct frame_pattern[]){
        {FRAME_GRAPH, "^(dnnl_|dnnl::impl::)primitive_execute$", "primitive"},
        {FRAME_GRAPH, "^dnnl_graph_compiled_partition(_|::)execute(_v2)?$", "partition"},
        {FRAME_GRAPH, "^dnnl_(brgemm|transform)::execute$", "\\1"},
        {FRAME_SLOW_PATH, "\\bdnnl::impl::cpu::(\\w+::)*\\w*reorder\\w*(<>)?::", "reorder"},
        {FRAME_SLOW_PATH, "\\bdnnl::impl::cpu::(\\w+::)*ref_\\w+_t(<>)?::execute", "reference"},
        {0}},
    .is_probed_by_name = true};

const struct runtime onednn_runtime = {
    .name = "onednn",
    .looks_for = "oneDNN (" EXECUTE ")",
    .probes = {.program = {"onednn", onednn_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .prepare = prepare,
               .free_state = free_state},
    .decode = decode,
    .native = info_append_native,
    .frames = &frames,
    .is_kernel_library = true,
};
