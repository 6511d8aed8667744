/* Stock LiteRT: runs of compiled models through the C API, which libLiteRt exports, and invocations
 * of the interpreter's subgraphs. The Python wheel has a private copy of both, with symbols. */
#include "runtimes/litert/buffers.h"
#include "runtimes/litert/layout.h"
#include "runtimes/litert/native.h"

#include "litert/litert.skel.h"

#define RUN "LiteRtRunCompiledModel"
#define INVOKE "_ZN6tflite8Subgraph6InvokeEv"

static const struct entry_point {
    const char *name;
    enum litert_function function;
    const char *passes_on_to; /* in the versions that have it */
} entry_points[] = {
    {RUN, LITERT_RUN, RUN "WithOptions"},
    {RUN "WithOptions", LITERT_RUN, NULL},
    {RUN "WithSchedulingInfo", LITERT_RUN, NULL},
    {RUN "Async", LITERT_RUN_ASYNC, RUN "AsyncWithOptions"},
    {RUN "AsyncWithOptions", LITERT_RUN_ASYNC, NULL},
    {RUN "AsyncWithSchedulingInfo", LITERT_RUN_ASYNC, NULL},
    {INVOKE, LITERT_INVOKE, NULL},
};

static const char *const calls[] = {
    [LITERT_RUN] = RUN, [LITERT_RUN_ASYNC] = RUN "Async", [LITERT_INVOKE] = "Subgraph::Invoke"};

struct litert {
    struct symbols *symbols;
    struct tt_litert_layout layout;
    bool warned;
};

static void litert_free(void *state)
{
    symbols_free(((struct litert *)state)->symbols);
    g_free(state);
}

/* NULL if the file lacks it, or if another probe sees its calls. */
static const struct symbol *to_probe(const struct symbols *symbols, const struct entry_point *entry)
{
    if (entry->passes_on_to && symbols_get(symbols, entry->passes_on_to))
        return NULL;
    return symbols_get(symbols, entry->name);
}

static bool recognise(struct source *source, G_GNUC_UNUSED GError **error)
{
    g_autoptr(Symbols) symbols = symbols_find(
        source->file, SYMBOLS_ALL, (const char *[]){RUN, INVOKE, LITERT_LAYOUT_PREFIXES, NULL});
    const bool compiled = symbols_get(symbols, RUN), interpreter = symbols_get(symbols, INVOKE);

    if (!compiled && !interpreter)
        return false;
    struct litert *litert = source->state = g_new0(struct litert, 1);
    litert->symbols = g_steal_pointer(&symbols);
    source->summary =
        g_strconcat(compiled ? "compiled models" : "", compiled && interpreter ? ", " : "",
                    interpreter ? "interpreter" : "", NULL);
    source->kinds = KIND_BIT(TT_KIND_EXEC);
    return true;
}

/* `run` and `invoke` tell which of the two APIs the file has. */
static void report_layout(const struct source *source, bool run, bool invoke)
{
    struct litert *litert = source->state;
    const struct tt_litert_layout *layout = &litert->layout;
    const bool no_tensors =
        (run && !(layout->buffer_memory && layout->buffer_type && layout->buffer_address)) ||
        (invoke && !(layout->subgraph_inputs && layout->subgraph_outputs));
    const bool no_names = (run && !layout->model_signatures) || (invoke && !layout->subgraph_name);

    if (no_tensors || no_names)
        notice(
            "%s: LiteRT's invocations may lack their %s: this build keeps them in an unknown way",
            source->file->path,
            !no_names    ? "tensors"
            : no_tensors ? "tensors and names"
                         : "names");
    litert->warned = no_tensors;
}

static bool plan(struct source *source, const struct selection *selection, GError **error)
{
    struct litert *litert = source->state;
    const struct symbol *run = NULL;

    if (!filter_admits(&selection->filter, TT_KIND_EXEC, TT_GRAPH))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(entry_points); i++) {
        const struct entry_point *entry = &entry_points[i];
        const struct symbol *symbol = to_probe(litert->symbols, entry);
        if (symbol && !plan_add_span(&source->plan, symbol, entry->function, RESULT_NEEDED, error))
            return false;
        if (symbol && entry->function == LITERT_RUN)
            run = symbol;
    }
    litert->layout = litert_learn_layout(source->file, litert->symbols, run);
    report_layout(source, run, symbols_get(litert->symbols, INVOKE));
    return true;
}

static bool prepare(const struct source *source, struct map_entries *stored, GError **error)
{
    const struct litert *litert = source->state;

    return map_entries_add(stored, "tt_litert_files", source->id, &litert->layout,
                           sizeof litert->layout, error);
}

static void open_call(struct event *event, enum litert_function function,
                      const struct litert_call *call, const char *name)
{
    event->kind = TT_KIND_EXEC;
    event->components = TT_GRAPH;
    event->engine = "cpu";
    event->name = call->name_size ? event_keep(event, name, call->name_size) : calls[function];
    event_add_text(event, "call", calls[function]);
    if (function != LITERT_INVOKE)
        event_add_int(event, "signature", call->signature);
}

static void decode(struct source *source, const struct envelope *envelope, const void *payload,
                   struct event *event)
{
    const struct litert_call *call = payload;
    const struct litert_tensor *tensors = (const void *)(call + 1);
    const bool opens = envelope->type == RECORD_OPEN;
    struct litert *litert = source->state;

    if (opens)
        open_call(event, envelope->function, call, (const char *)(tensors + call->count));
    litert_add_tensors(event, opens ? TENSOR_IN : TENSOR_OUT, tensors, call->count, call->settled);
    event->cut |= call->cut;
    if (!opens && envelope->call.result) {
        event->status = STATUS_FAILED;
        event_add_int(event, STATUS_KEY, envelope->call.result);
    }
    if (call->unknown_layout && !litert->warned)
        notice("%s: %s shows no tensors, since this build lays them out in an unknown way",
               source->file->path, calls[envelope->function]);
    litert->warned |= call->unknown_layout;
}

const struct runtime litert_runtime = {
    .name = "litert",
    .looks_for = "LiteRT (" RUN ", tflite::Subgraph::Invoke)",
    .probes = {.program = {"litert", litert_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .prepare = prepare,
               .free_state = litert_free},
    .decode = decode,
    .native = litert_native,
    .native_for_others = litert_native_dump,
};
