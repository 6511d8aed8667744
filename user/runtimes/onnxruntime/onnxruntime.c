/* The ONNX Runtime adapter, for its C library and for the Python module. */
#include "decode/runtime.h"
#include "runtimes/onnxruntime/decode.h"
#include "runtimes/onnxruntime/frames.h"
#include "runtimes/onnxruntime/library.h"
#include "runtimes/onnxruntime/operators.h"

#include "onnxruntime/onnxruntime.skel.h"

static bool recognise(struct source *source, GError **error)
{
    if (!ort_is_in(source->file))
        return false;
    const struct ort_library *library = source->state = ort_library_learn(source->file, error);

    if (!library) {
        g_prefix_error(error, "ONNX Runtime is not traced: ");
        return false;
    }
    source->version = g_strdup(library->version);
    source->summary = g_strdup("runs and their nodes, with shapes");
    source->kinds = KIND_BIT(TT_KIND_EXEC);
    return true;
}

static bool plan_node_site(struct plan *plan, const struct exit_site *site, enum site_role role,
                           GError **error)
{
    const union cookie cookie = {
        .function = ORT_NODE, .role = role, .condition = site->condition, .result = site->result};

    return plan_add(plan, SITES_ALWAYS, site->address, 0, cookie, error);
}

static bool plan_nodes(struct plan *plan, const struct virtual_call *compute, GError **error)
{
    const GArray *entries = compute->before.exits;

    for (unsigned i = 0; i < entries->len; i++)
        if (!plan_node_site(plan, &g_array_index(entries, struct exit_site, i), SITE_ENTRY, error))
            return false;
    return plan_node_site(plan, &compute->after, SITE_EXIT, error);
}

/* Only at the `ret` is a run's status sure to be written. */
static bool plan_runs(struct plan *plan, uint64_t run, GError **error)
{
    g_auto(FunctionSites) sites = {0};

    if (!function_sites_find(plan->file, run, 0, STACK_POINTER_NEEDED, &sites) ||
        sites.tail_calls || !sites.exits->len)
        return fail(error, "cannot find every way out of InferenceSession::Run");
    return plan_add_sites(plan, &sites, ORT_RUN, error);
}

static bool plan(struct source *source, const struct selection *selection, GError **error)
{
    const struct ort_library *library = source->state;
    const bool wants_nodes = type_table_any_admitted(&ort_operators, &selection->filter);

    if (!wants_nodes && !filter_admits(&selection->filter, TT_KIND_EXEC, TT_GRAPH))
        return true;
    return plan_runs(&source->plan, library->run, error) &&
           (!wants_nodes || plan_nodes(&source->plan, &library->compute, error));
}

static struct ort_local local_for_kernel(struct local local)
{
    return (struct ort_local){local.offset, local.is_from_frame_pointer};
}

static bool prepare(const struct source *source, struct map_entries *stored, GError **error)
{
    const struct ort_library *library = source->state;
    const struct tt_ort_library entry = {
        library->layout, local_for_kernel(library->compute.argument),
        local_for_kernel(library->compute.result), library->context_vtable,
        *type_table_families(&ort_operators)};

    return map_entries_add(stored, "tt_ort_files", source->id, &entry, sizeof entry, error);
}

const struct runtime onnxruntime_runtime = {
    .name = "onnxruntime",
    .looks_for = "ONNX Runtime (OrtGetApiBase)",
    .probes = {.program = {"onnxruntime", onnxruntime_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .prepare = prepare,
               .free_state = ort_library_free},
    .decode = ort_decode,
    .frames = &ort_frames,
    .python_files = "-packages/onnxruntime/",
};
