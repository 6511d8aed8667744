/* Stock LiteRT: runs of compiled models through the C API, which libLiteRt exports, and invocations
 * of the interpreter's subgraphs, with the operators inside. The Python wheel has a private copy of
 * both, with symbols. */
#include "runtimes/litert/buffers.h"
#include "runtimes/litert/components.h"
#include "runtimes/litert/frames.h"
#include "runtimes/litert/layout.h"
#include "runtimes/litert/native.h"
#include "runtimes/litert/operators.h"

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

static const char *const calls[] = {[LITERT_RUN] = RUN,
                                    [LITERT_RUN_ASYNC] = (RUN "Async"),
                                    [LITERT_INVOKE] = "Subgraph::Invoke",
                                    [LITERT_OPERATOR] = "operator",
                                    [LITERT_XNNPACK] = "operator"};

struct litert {
    struct symbols *symbols;
    struct tt_litert_layout layout;
    struct litert_operators *operators;
    bool warned;
};

static void litert_free(void *state)
{
    symbols_free(((struct litert *)state)->symbols);
    litert_operators_free(((struct litert *)state)->operators);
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
    litert->operators = litert_operators_learn(source->file);
    source->summary = g_strconcat(
        compiled ? "compiled models" : "", compiled && interpreter ? ", " : "",
        interpreter ? "interpreter" : "", litert->operators->calls->len ? ", operators" : "",
        litert->operators->xnnpack ? ", XNNPACK's operators" : "", NULL);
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

/* The cookie of an entry tells BPF where the call's target is. */
static bool plan_call(struct plan *plan, const struct inner_call *call, uint16_t function,
                      GError **error)
{
    const union cookie entry = {
        .function = function, .role = SITE_ENTRY, .result = call->target_register};
    const union cookie exit = {
        .function = function, .role = SITE_EXIT, .result = call->result_register};

    return plan_add(plan, SITES_ALWAYS, call->after, 0, exit, error) &&
           plan_add(plan, SITES_ALWAYS, call->address, 0, entry, error);
}

static bool plan_operators(struct source *source, GError **error)
{
    const struct litert_operators *operators = ((struct litert *)source->state)->operators;
    const GArray *sites = operators->calls;
    const bool lacks_xnnpack = operators->has_xnnpack && !operators->xnnpack;

    if (!sites->len || lacks_xnnpack)
        notice("%s: %s operators are not shown: this build runs or names them in an unknown way",
               source->file->path,
               sites->len      ? "XNNPACK's"
               : lacks_xnnpack ? "LiteRT's and XNNPACK's"
                               : "LiteRT's own");
    for (unsigned i = 0; i < sites->len; i++)
        if (!plan_call(&source->plan, &g_array_index(sites, struct inner_call, i), LITERT_OPERATOR,
                       error))
            return false;
    return !operators->xnnpack ||
           plan_call(&source->plan, &operators->xnnpack->call, LITERT_XNNPACK, error);
}

static bool plan(struct source *source, const struct selection *selection, GError **error)
{
    struct litert *litert = source->state;
    const struct symbol *run = NULL;
    const bool wants_operators = litert_admits_operators(&selection->filter);

    if (!wants_operators && !filter_admits(&selection->filter, TT_KIND_EXEC, TT_GRAPH))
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
    return !wants_operators || plan_operators(source, error);
}

static bool prepare(const struct source *source, struct map_entries *stored, GError **error)
{
    const struct litert *litert = source->state;
    const struct tt_litert_file file = {litert->layout, litert->operators->for_kernel};

    return map_entries_add(stored, "tt_litert_files", source->id, &file, sizeof file, error);
}

static void open_graph(struct event *event, enum litert_function function,
                       const struct litert_call *call, const char *name)
{
    event->components = TT_GRAPH;
    event->name = call->name_size ? event_keep(event, name, call->name_size) : calls[function];
    event_add_text(event, "call", calls[function]);
    if (function != LITERT_INVOKE)
        event_add_int(event, "signature", call->index);
}

static void open_operator(struct event *event, const struct litert_operators *operators,
                          const struct litert_call *call, const char *name)
{
    const char *builtin = litert_builtin_name(operators, call->code);

    if (call->unknown_layout || !builtin)
        return;
    event->components = operators->for_kernel.components[call->code];
    event->name =
        call->type_size > 1 ? event_keep(event, name + call->name_size, call->type_size) : builtin;
    if (call->name_size > 1)
        event_add_text(event, NODE_KEY, event_keep(event, name, call->name_size));
    event->cut = call->name_size == LITERT_MAX_NAME || call->type_size == LITERT_MAX_NAME;
    event->inputs_cut = call->cut;
}

static void open_xnnpack(struct event *event, const struct litert_operators *operators,
                         const struct litert_call *call)
{
    const char *type =
        operators->xnnpack ? xnnpack_name(operators->xnnpack, call->code, call->variant) : NULL;

    if (type) {
        event->name = type;
        event->components = operators->for_kernel.xnnpack.types[call->code].components;
    }
    event_add_text(event, IMPL_KEY, "xnnpack");
    event_add_int(event, "index", call->index);
}

static void open_call(struct event *event, const struct litert *litert,
                      enum litert_function function, const struct litert_call *call,
                      const char *name)
{
    event->kind = TT_KIND_EXEC;
    event->engine = "cpu";
    event->name = calls[function];
    event->components = TT_OTHER;
    if (function == LITERT_OPERATOR)
        open_operator(event, litert->operators, call, name);
    else if (function == LITERT_XNNPACK)
        open_xnnpack(event, litert->operators, call);
    else
        open_graph(event, function, call, name);
}

static void decode(struct source *source, const struct envelope *envelope, const void *payload,
                   struct event *event)
{
    const struct litert_call *call = payload;
    const struct litert_tensor *tensors = (const void *)(call + 1);
    const bool opens = envelope->type == RECORD_OPEN;
    struct litert *litert = source->state;

    if (opens)
        open_call(event, litert, envelope->function, call, (const char *)(tensors + call->count));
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
    .frames = &litert_frames,
    .native = litert_native,
    .native_for_others = litert_native_dump,
};
