/* Built against ggml: small graphs with known nodes. It links only the base library, and loads the
 * CPU back end on request, as ggml loads a plug-in. */
#include "serve.h"

#include <dlfcn.h>
#include <ggml-backend.h>
#include <ggml-cpu.h>

static void *plug_in;
#define PLUGGED(function) ((__typeof__(function) *)dlsym(plug_in, #function))

static struct ggml_context *context;

static void load(long unused __attribute__((unused)))
{
    plug_in = dlopen("libggml-cpu.so", RTLD_NOW);
    if (!plug_in)
        abort();
}

static struct ggml_tensor *zeros(enum ggml_type type, int ne0, int ne1, int ne2, int ne3)
{
    return ggml_set_zero(ggml_new_tensor_4d(context, type, ne0, ne1, ne2, ne3));
}

static struct ggml_cgraph *new_graph(void)
{
    ggml_free(context);
    context = ggml_init((struct ggml_init_params){.mem_size = 64 << 20});
    return ggml_new_graph(context);
}

static void compute(struct ggml_cgraph *graph, long threads)
{
    if (PLUGGED(ggml_graph_compute_with_ctx)(context, graph, (int)threads) != GGML_STATUS_SUCCESS)
        abort();
}

static struct ggml_cgraph *new_layer(void)
{
    struct ggml_cgraph *graph = new_graph();
    struct ggml_tensor *weights = ggml_set_name(zeros(GGML_TYPE_Q4_K, 256, 8, 1, 1), "weights");
    struct ggml_tensor *x = ggml_set_name(zeros(GGML_TYPE_F32, 256, 3, 2, 1), "x");

    x = ggml_set_name(ggml_mul_mat(context, weights, x), "product");
    x = ggml_set_name(ggml_gelu(context, x), "a \"b\",\n\033[2J");
    x = ggml_set_name(ggml_cont(context, ggml_transpose(context, x)), "turned");
    ggml_build_forward_expand(graph, x);
    return graph;
}

static void layer(long threads)
{
    compute(new_layer(), threads);
}

static void repeat_layer(long count)
{
    struct ggml_cgraph *graph = new_layer();

    for (long i = 0; i < count; i++)
        compute(graph, 1);
}

static void heavy_nodes(long threads)
{
    const enum ggml_type f32 = GGML_TYPE_F32, f16 = GGML_TYPE_F16;
    struct ggml_cgraph *graph = new_graph();
    struct ggml_tensor *image = zeros(f32, 10, 9, 4, 1), *keys = zeros(f16, 32, 16, 2, 1);
    struct ggml_tensor *nodes[] = {
        ggml_conv_2d_direct(context, zeros(f32, 3, 2, 4, 5), image, 1, 1, 0, 0, 1, 1),
        ggml_conv_2d_dw_direct(context, zeros(f32, 3, 2, 1, 4), image, 1, 1, 0, 0, 1, 1),
        ggml_conv_transpose_2d_p0(context, zeros(f16, 3, 2, 5, 4), image, 1),
        ggml_conv_transpose_1d(context, zeros(f32, 3, 5, 4, 1), zeros(f32, 10, 4, 1, 1), 1, 0, 1),
        ggml_out_prod(context, zeros(f32, 3, 7, 1, 1), zeros(f32, 5, 7, 1, 1)),
        ggml_mul_mat_id(context, zeros(f32, 32, 6, 4, 1), zeros(f32, 32, 1, 1, 1),
                        zeros(GGML_TYPE_I32, 1, 1, 1, 1)),
        ggml_flash_attn_ext(context, zeros(f32, 32, 3, 4, 1), keys, keys, NULL, 1, 0, 0),
    };

    for (size_t i = 0; i < sizeof nodes / sizeof(void *); i++)
        ggml_build_forward_expand(graph, nodes[i]);
    compute(graph, threads);
}

static void count_in_place(long threads)
{
    struct ggml_cgraph *graph = new_graph();
    struct ggml_tensor *x = ggml_reshape_2d(context, ggml_arange(context, 0, 6, 1), 3, 2);

    x = ggml_cont(context, ggml_transpose(context, x));
    x = ggml_scale_inplace(context, x, 10);
    ggml_build_forward_expand(graph, ggml_cast(context, x, GGML_TYPE_F16));
    compute(graph, threads);
}

static bool always(void *unused __attribute__((unused)))
{
    return true;
}

static void abort_layer(long unused __attribute__((unused)))
{
    ggml_backend_t back_end = PLUGGED(ggml_backend_cpu_init)();

    PLUGGED(ggml_backend_cpu_set_abort_callback)(back_end, always, NULL);
    if (ggml_backend_graph_compute(back_end, new_layer()) != GGML_STATUS_ABORTED)
        abort();
    ggml_backend_free(back_end);
}

int main(void)
{
    return serve((struct request[]){{"load", load},
                                    {"layer", layer},
                                    {"repeat", repeat_layer},
                                    {"heavy", heavy_nodes},
                                    {"count", count_in_place},
                                    {"abort", abort_layer},
                                    {0}});
}
