/* Built against oneDNN 3.x: a ReLU of 64 elements. ONEDNN_VERBOSE prints to standard output, so
 * that is the file named by the argument while the loop runs. */
#include "timed_loop.h"

#include <dnnl.hpp>
#include <fcntl.h>
#include <unistd.h>

using namespace dnnl;

static int answers, verbose_lines;

static void redirect_output(int fd)
{
    fflush(stdout);
    dup2(fd, STDOUT_FILENO);
}

static void execute(long turns)
{
    redirect_output(verbose_lines);
    static const engine cpu(engine::kind::cpu, 0);
    static const stream queue(cpu);
    static const memory::desc data({4, 16}, memory::data_type::f32, memory::format_tag::ab);
    static const eltwise_forward relu(eltwise_forward::primitive_desc(
        cpu, prop_kind::forward_inference, algorithm::eltwise_relu, data, data, 0.F, 0.F));
    static float elements[4 * 16];
    static const memory tensor(data, cpu, elements);
    const dnnl_exec_arg_t given[] = {{DNNL_ARG_SRC, tensor.get()}, {DNNL_ARG_DST, tensor.get()}};
    timespec start;

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < turns; i++)
        error::wrap_c_api(dnnl_primitive_execute(relu.get(), queue.get(), 2, given), "relu");
    const double each_ns = elapsed_ns(&start) / static_cast<double>(turns);
    redirect_output(answers);
    printf("%.3f\n", each_ns);
}

int main(int argc, char **argv)
{
    const request requests[] = {{"execute", execute}, {}};

    answers = dup(STDOUT_FILENO);
    verbose_lines = argc == 2 ? creat(argv[1], 0600) : -1;
    return verbose_lines < 0 ? EXIT_FAILURE : serve(requests);
}
