/* The TensorFlow adapter. A file may hold either of two parts: the framework, which computes
 * kernels, and the runtime above it, which runs functions and sessions. */
#include "arch/evaluator.h"
#include "decode/runtime.h"
#include "decode/shortfall.h"
#include "runtimes/tensorflow/decode.h"
#include "runtimes/tensorflow/frames.h"
#include "runtimes/tensorflow/layout.h"
#include "runtimes/tensorflow/operators.h"

#include "tensorflow/tensorflow.skel.h"

#define GPU_KERNEL "_ZN10tensorflow13BaseGPUDevice7ComputeE"

static const char *const prefixes[] = {
    [TF_KERNEL] = "_ZN10tensorflow16ThreadPoolDevice7ComputeE",
    [TF_ASYNC_KERNEL] = "_ZN10tensorflow16ThreadPoolDevice12ComputeAsyncE",
    [TF_FUNCTION_RUN] = "_ZN10tensorflow19KernelAndDeviceFunc3RunE",
    [TF_SESSION_RUN] = "_ZN10tensorflow13DirectSession11RunInternalE",
};

struct parts {
    bool has_kernels, has_runs;
    struct tf_layout layout;
};

static bool exports(const struct elf_file *file, const char *name)
{
    g_autofree struct symbol *symbol = symbol_find(file, SYMBOLS_EXPORTED, name);

    return symbol;
}

static bool has_function(const struct elf_file *file, const char *prefix)
{
    g_autofree struct symbol *symbol = tf_function_named(file, prefix);

    return symbol;
}

static char *version_of(const struct elf_file *file)
{
    g_autofree struct symbol *version = symbol_find(file, SYMBOLS_EXPORTED, "TF_Version");
    g_autoptr(Evaluator) evaluator = version ? evaluator_new(file) : NULL;

    return version ? evaluate_name(evaluator, version->address, 0) : NULL;
}

static bool learn(const struct elf_file *file, struct parts *parts, GError **error)
{
    if (parts->has_kernels && !tf_learn_kernels(file, &parts->layout, error)) {
        g_prefix_error(error, "TensorFlow's kernels are not traced: ");
        return false;
    }
    if (parts->has_runs && !tf_learn_functions(file, &parts->layout, error)) {
        g_prefix_error(error, "TensorFlow's runs are not traced: ");
        return false;
    }
    return true;
}

static bool recognise(struct source *source, GError **error)
{
    struct parts parts = {has_function(source->file, prefixes[TF_KERNEL]),
                          .has_runs = exports(source->file, "TF_SessionRun")};

    if (!(parts.has_kernels || parts.has_runs) || !learn(source->file, &parts, error))
        return false;
    source->state = g_memdup2(&parts, sizeof parts);
    source->version = version_of(source->file);
    source->summary = g_strdup(!parts.has_runs      ? "CPU kernels, with shapes"
                               : !parts.has_kernels ? "runs of functions and sessions"
                                                    : "runs, and CPU kernels with shapes");
    source->kinds = KIND_BIT(TT_KIND_EXEC);
    return true;
}

static void plan_function(struct source *source, enum tf_function function,
                          struct shortfall *unprobed)
{
    g_autofree struct symbol *symbol = tf_function_named(source->file, prefixes[function]);

    if (!symbol || !plan_add_span(&source->plan, symbol, function, RESULT_UNUSED, NULL))
        shortfall_add(unprobed, symbol ? symbol->name : prefixes[function]);
}

static bool plan(struct source *source, const struct selection *selection,
                 G_GNUC_UNUSED GError **error)
{
    const struct parts *parts = source->state;
    struct shortfall unprobed = {0};

    if (parts->has_kernels && type_table_any_admitted(&tf_operators, &selection->filter)) {
        plan_function(source, TF_KERNEL, &unprobed);
        plan_function(source, TF_ASYNC_KERNEL, &unprobed);
    }
    if (parts->has_runs && filter_admits(&selection->filter, TT_KIND_EXEC, TT_GRAPH)) {
        plan_function(source, TF_FUNCTION_RUN, &unprobed);
        plan_function(source, TF_SESSION_RUN, &unprobed);
    }
    shortfall_report(&unprobed, source->file, UNKNOWN_EXITS);
    if (has_function(source->file, GPU_KERNEL))
        notice("%s: TensorFlow's kernels are traced only where they run on the CPU",
               source->file->path);
    return true;
}

static bool prepare(const struct source *source, struct map_entries *stored, GError **error)
{
    const struct parts *parts = source->state;
    const struct tt_tf_library entry = {parts->layout, *type_table_families(&tf_operators)};

    return map_entries_add(stored, "tt_tf_files", source->id, &entry, sizeof entry, error);
}

const struct runtime tensorflow_runtime = {
    .name = "tensorflow",
    .looks_for = "TensorFlow (TF_SessionRun)",
    .probes = {.program = {"tensorflow", tensorflow_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .prepare = prepare,
               .free_state = g_free},
    .decode = tf_decode,
    .frames = &tf_frames,
    .python_files = "-packages/(tensorflow|keras|tf_keras)/",
    .has_executor_threads = true,
};
