/* Built against ggml: a model whose allocator has it work in place, as llama.cpp's does. */
#include "serve.h"

#include <dlfcn.h>
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpu.h>

enum { WIDTH = 256, TOKENS = 1024, LAYERS = 4, FAULTY_LAYER = 2 };

static void *plug_in;
#define PLUGGED(function) ((__typeof__(function) *)dlsym(plug_in, #function))

static ggml_backend_t back_end;
static struct ggml_cgraph *graph;
static struct ggml_tensor *input, *bias;

static struct ggml_tensor *filled(struct ggml_context *context, int rows, float value)
{
    struct ggml_tensor *tensor = ggml_new_tensor_2d(context, GGML_TYPE_F32, WIDTH, rows);

    for (int i = 0; i < WIDTH * rows; i++)
        ggml_get_data_f32(tensor)[i] = value;
    return tensor;
}

static void build_model(void)
{
    struct ggml_context *weights = ggml_init((struct ggml_init_params){.mem_size = 8 << 20});
    struct ggml_context *nodes =
        ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
    struct ggml_tensor *x = input = filled(weights, TOKENS, 1);

    bias = filled(weights, TOKENS, 0);
    for (int i = 0; i < LAYERS; i++) {
        x = ggml_format_name(ggml_mul_mat(nodes, filled(weights, WIDTH, 1.0F / WIDTH), x), "mix-%d",
                             i);
        x = ggml_format_name(ggml_add(nodes, x, i == FAULTY_LAYER ? bias : input), "bias-%d", i);
        x = ggml_format_name(ggml_log(nodes, x), "log-%d", i);
        x = ggml_format_name(ggml_add(nodes, x, input), "shift-%d", i);
        x = ggml_format_name(ggml_mul(nodes, x, input), "gate-%d", i);
    }
    graph = ggml_new_graph(nodes);
    ggml_build_forward_expand(graph, x);
    if (!ggml_gallocr_alloc_graph(ggml_gallocr_new(ggml_backend_cpu_buffer_type()), graph) ||
        ggml_graph_get_tensor(graph, "log-2")->data != ggml_graph_get_tensor(graph, "mix-2")->data)
        abort();
}

static void set_threads(long count)
{
    PLUGGED(ggml_backend_cpu_set_n_threads)(back_end, (int)count);
}

/* Every other run is healthy. The fault is in the first row that another thread writes. */
static void run(long count)
{
    for (long i = 0; i < count; i++) {
        ggml_get_data_f32(bias)[TOKENS / 2 * WIDTH + 77] = i % 2 ? 0 : -100;
        if (ggml_backend_graph_compute(back_end, graph) != GGML_STATUS_SUCCESS)
            abort();
    }
}

int main(void)
{
    plug_in = dlopen("libggml-cpu.so", RTLD_NOW);
    if (!plug_in)
        abort();
    back_end = PLUGGED(ggml_backend_cpu_init)();
    build_model();
    return serve((struct request[]){{"threads", set_threads}, {"run", run}, {0}});
}
