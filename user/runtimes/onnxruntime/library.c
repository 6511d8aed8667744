#include "runtimes/onnxruntime/library.h"

#include "arch/text_uses.h"
#include "runtimes/onnxruntime/layout.h"
#include "target/symbols.h"

#define CONTEXT_CLASS "N11onnxruntime23OpKernelContextInternalE"
#define COMPUTE_SLOT 2 /* in OpKernel's vtable, after the two destructors */
#define API_VERSION 15 /* has every function that the layout is learnt from */

/* Each function is the only one that uses its text. */
enum { RUN, EXECUTE_KERNEL, GET_API, POOL_THREAD, TEXTS };
static const char *const texts[TEXTS] = {
    [RUN] = "model_run",
    [EXECUTE_KERNEL] = "Non-zero status code returned while running ",
    [GET_API] = "The requested API version [",
    [POOL_THREAD] = "pthread_setaffinity_np failed for thread: ",
};

bool ort_is_in(const struct elf_file *file)
{
    static const char *const marks[] = {"OrtGetApiBase", "PyInit_onnxruntime_pybind11_state", NULL};
    g_autoptr(Symbols) symbols = symbols_find(file, SYMBOLS_ALL, marks);

    return symbols_function(symbols, marks[0]) || symbols_function(symbols, marks[1]);
}

/* OrtApiBase is GetApi() and then GetVersionString(). */
static char *read_version(struct evaluator *evaluator, uint64_t get_api)
{
    struct pointers *pointers = evaluator_pointers(evaluator);
    const uint64_t base = pointers_find_referrer(pointers, get_api);
    uint64_t get_version;

    return base && pointers_read(pointers, base + sizeof base, &get_version)
               ? evaluate_name(evaluator, get_version, 0)
               : NULL;
}

static bool learn(struct ort_library *library, const struct elf_file *file, GError **error)
{
    g_autoptr(GPtrArray) uses = text_uses_find(file, texts, TEXTS);
    g_autoptr(Evaluator) evaluator = evaluator_new(file);
    const uint64_t get_api = text_uses_function(file, uses->pdata[GET_API]);
    struct evaluation api = {.arguments = {API_VERSION}};

    library->run = text_uses_function(file, uses->pdata[RUN]);
    library->execute_kernel = text_uses_function(file, uses->pdata[EXECUTE_KERNEL]);
    library->pool_thread = text_uses_function(file, uses->pdata[POOL_THREAD]);
    if (!library->run || !library->execute_kernel ||
        !virtual_call_find(file, library->execute_kernel, COMPUTE_SLOT, &library->compute))
        return fail(error, "cannot find the code that runs models and nodes");
    if (!evaluate(evaluator, get_api, &api) || !api.result)
        return fail(error, "cannot find its C API");
    library->version = read_version(evaluator, get_api);
    library->context_vtable = pointers_find_vtable(evaluator_pointers(evaluator), CONTEXT_CLASS);
    if (!library->context_vtable)
        return fail(error, "it has no type information, as in a minimal build");

    const GArray *reports = uses->pdata[EXECUTE_KERNEL];
    const struct accessors accessors = {api.result, library->context_vtable,
                                        g_array_index(reports, uint64_t, 0)};
    return ort_learn_layout(evaluator, &accessors, &library->layout, error);
}

struct ort_library *ort_library_learn(const struct elf_file *file, GError **error)
{
    struct ort_library *library = g_new0(struct ort_library, 1);

    if (learn(library, file, error))
        return library;
    ort_library_free(library);
    return NULL;
}

void ort_library_free(void *pointer)
{
    struct ort_library *library = pointer;

    if (!library)
        return;
    virtual_call_clear(&library->compute);
    g_free(library->version);
    g_free(library);
}
