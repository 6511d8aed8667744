/* The CUDA driver and NVRTC. The runtime API, and the libraries built on it, call the driver. */
#include "decode/runtime.h"
#include "decode/shortfall.h"
#include "runtimes/cuda/accelerate.h"
#include "runtimes/cuda/calls.h"
#include "runtimes/cuda/functions.h"

#include "cuda/cuda.skel.h"

#include <string.h>

struct cuda {
    struct symbols *symbols;
    struct handles *handles;
    bool is_driver;
};

static void free_state(void *state)
{
    struct cuda *cuda = state;

    symbols_free(cuda->symbols);
    handles_free(cuda->handles);
    g_free(cuda);
}

static bool recognise(struct source *source, G_GNUC_UNUSED GError **error)
{
    g_autoptr(Symbols) marks = symbols_find(
        source->file, SYMBOLS_EXPORTED, (const char *[]){"cuInit", "nvrtcCompileProgram", NULL});
    const bool is_driver = symbols_get(marks, "cuInit");

    if (!is_driver && !symbols_get(marks, "nvrtcCompileProgram"))
        return false;
    struct cuda *cuda = source->state = g_new(struct cuda, 1);
    *cuda = (struct cuda){
        symbols_find(source->file, SYMBOLS_EXPORTED, (const char *[]){"cu", "nvrtc", NULL}),
        handles_new(), is_driver};
    source->summary = g_strdup(is_driver ? "driver API" : "NVRTC");
    /* Frameworks link NVRTC, but load the driver only when they first use CUDA. */
    source->may_be_unused = !is_driver;
    source->is_gpu_driver = is_driver;
    source->kinds = KIND_BIT(TT_KIND_COMPILE) |
                    (is_driver ? KIND_BIT(TT_KIND_EXEC) | KIND_BIT(TT_KIND_MEMORY) : 0);
    return true;
}

static bool is_wanted(const struct cuda *cuda, enum cuda_form form, const struct tt_filter *filter)
{
    if (form >= CUDA_NAME)
        form = cuda->is_driver ? CUDA_LAUNCH : CUDA_COMPILE;
    return filter_admits(filter, cuda_kind(form), cuda_components(form));
}

/* Probes a function and its variants for per-thread default streams. If one cannot be probed, the
 * others still are. */
static void plan_function(struct source *source, unsigned row, struct shortfall *unprobed)
{
    static const char *const endings[] = {"", "_ptsz", "_ptds"};
    const struct cuda_function *function = &cuda_functions[row];
    const struct cuda *cuda = source->state;

    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *name = g_strconcat(function->name, endings[i], NULL);
        const struct symbol *symbol = symbols_get(cuda->symbols, name);

        if (symbol && !plan_add_span(&source->plan, symbol, CUDA_FUNCTION(function->form, row),
                                     RESULT_NEEDED, NULL))
            shortfall_add(unprobed, name);
    }
}

static bool plan(struct source *source, const struct selection *selection,
                 G_GNUC_UNUSED GError **error)
{
    struct shortfall unprobed = {0};

    if (selection->sample_hz && source->may_be_unused) /* a profile has no use for NVRTC's events */
        return true;
    for (unsigned row = 0; cuda_functions[row].name; row++)
        if (is_wanted(source->state, cuda_functions[row].form, &selection->filter))
            plan_function(source, row, &unprobed);
    shortfall_report(&unprobed, source->file, UNKNOWN_EXITS);
    return true;
}

static void decode(struct source *source, const struct envelope *envelope, const void *payload,
                   struct event *event)
{
    cuda_decode_call(((struct cuda *)source->state)->handles, envelope, payload, event);
}

const struct runtime cuda_runtime = {
    .name = "cuda",
    .looks_for = "CUDA (cuInit, nvrtcCompileProgram)",
    .probes = {.program = {"cuda", cuda_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .free_state = free_state},
    .decode = decode,
    .native = accelerate_native,
    .native_for_others = accelerate_native_for_bridges,
};
