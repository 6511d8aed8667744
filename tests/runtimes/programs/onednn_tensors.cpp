/* Built against oneDNN 2.x or 3.x: quantized primitives, tensors with known elements, and graphs.
 */
#include <dnnl.hpp>
#if DNNL_VERSION_MAJOR > 2
#include <oneapi/dnnl/dnnl_graph.hpp>
#endif
#include <serve.h>

#include <cmath>
#include <map>

using namespace dnnl;
using md = memory::desc;
using dims = memory::dims;
using dt = memory::data_type;
using tag = memory::format_tag;
using arguments = std::unordered_map<int, memory>;

static engine cpu(engine::kind::cpu, 0);
static stream queue(cpu);

#if DNNL_VERSION_MAJOR == 2
#define DESCRIBE(type, attributes, ...) type::primitive_desc({__VA_ARGS__}, attributes, cpu)
#define TWICE(data) data
#else
#define DESCRIBE(type, attributes, ...) type::primitive_desc(cpu, __VA_ARGS__, attributes)
#define TWICE(data) data, data
#endif

/* Large enough for any scales or zero points here. */
static char zeros[1 << 16] __attribute__((aligned(64)));

static void run(const primitive_desc_base &desc, arguments given = {})
{
    for (int number : {DNNL_ARG_SRC, DNNL_ARG_SRC_1, DNNL_ARG_WEIGHTS, DNNL_ARG_DST})
        if (!given.count(number) && desc.query_md(query::exec_arg_md, number) != md())
            given[number] = memory(desc.query_md(query::exec_arg_md, number), cpu);
    primitive(desc.get()).execute(queue, given);
    queue.wait();
}

static memory parameters(memory::dim count, dt type)
{
    return memory(md({count}, type, tag::a), cpu, zeros);
}

static void quantized(long)
{
    const md a({4, 64}, dt::u8, tag::ab), b({64, 8}, dt::s8, tag::ab), c({4, 8}, dt::s8, tag::ab);
    const md wide({4, 64}, dt::f32, tag::ab);
    primitive_attr whole, single;
#if DNNL_VERSION_MAJOR == 2
    whole.set_output_scales(2, std::vector<float>(8, 0.5F));
    whole.set_zero_points(DNNL_ARG_SRC, 0, {3});
    whole.set_zero_points(DNNL_ARG_DST, 0, {DNNL_RUNTIME_S32_VAL});
    single.set_output_scales(0, {0.25F});
    run(DESCRIBE(matmul, whole, a, b, c),
        {{DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_DST, parameters(1, dt::s32)}});
    run(reorder::primitive_desc(cpu, wide, cpu, a, single));
#else
    const int scales = DNNL_ARG_ATTR_SCALES, points = DNNL_ARG_ATTR_ZERO_POINTS;
    const memory one = parameters(1, dt::f32), point = parameters(1, dt::s32);
    primitive_attr both, grouped;

    whole.set_scales_mask(DNNL_ARG_WEIGHTS, 2);
    whole.set_scales_mask(DNNL_ARG_DST, 0);
    whole.set_scales_mask(DNNL_ARG_SRC, 0);
    whole.set_zero_points_mask(DNNL_ARG_SRC, 0);
    whole.set_zero_points_mask(DNNL_ARG_DST, 0);
    run(DESCRIBE(matmul, whole, a, b, c), {{scales | DNNL_ARG_WEIGHTS, parameters(8, dt::f32)},
                                           {scales | DNNL_ARG_SRC, one},
                                           {scales | DNNL_ARG_DST, one},
                                           {points | DNNL_ARG_SRC, point},
                                           {points | DNNL_ARG_DST, point}});
    single.set_host_scale(DNNL_ARG_DST);
    run(reorder::primitive_desc(cpu, wide, cpu, a, single),
        {{scales | DNNL_ARG_DST, memory(md::host_scalar(dt::f32), 2.F)}});
    both.set_scales_mask(DNNL_ARG_SRC_0, 0);
    both.set_scales_mask(DNNL_ARG_SRC_1, 0);
    run(DESCRIBE(binary, both, algorithm::binary_add, a, a, a),
        {{scales | DNNL_ARG_SRC_0, one}, {scales | DNNL_ARG_SRC_1, one}});
    grouped.set_scales(DNNL_ARG_WEIGHTS, 3, {32, 1}, dt::f16);
    grouped.set_zero_points(DNNL_ARG_WEIGHTS, 3, {32, 1}, dt::s8);
    run(DESCRIBE(matmul, grouped, a, b, md({4, 8}, dt::f32, tag::ab)),
        {{scales | DNNL_ARG_WEIGHTS, parameters(16, dt::f16)},
         {points | DNNL_ARG_WEIGHTS, parameters(16, dt::s8)}});
#endif
}

/* [[1, 2, 3], [4, 5, 6]] times a transposed matrix, and then that again added to the result. */
static void product(long is_poisoned)
{
    float left[] = {1, 2, 3, 4, 5, 6}, right[] = {1, 0, 0, 0, 1, 1}, result[4];
    const md a({2, 3}, dt::f32, tag::ab), b({3, 2}, dt::f32, tag::ba), c({2, 2}, dt::f32, tag::ab);
    const arguments given = {{DNNL_ARG_SRC, memory(a, cpu, left)},
                             {DNNL_ARG_WEIGHTS, memory(b, cpu, right)},
                             {DNNL_ARG_DST, memory(c, cpu, result)}};
    primitive_attr added;
    post_ops after;

    run(DESCRIBE(matmul, primitive_attr(), a, b, c), given);
    result[1] = is_poisoned ? NAN : result[1];
    after.append_sum(1.F);
    added.set_post_ops(after);
    run(DESCRIBE(matmul, added, a, b, c), given);
}

/* The logarithm of a blocked and padded image, whose element [1, 10, 2, 3] is negative. */
static void logarithm(long)
{
    const md plain({2, 12, 4, 5}, dt::f32, tag::nchw), blocked({2, 12, 4, 5}, dt::f32, tag::nChw8c);
    std::vector<float> elements(2 * 12 * 4 * 5, 1);
    const memory image(blocked, cpu), result(blocked, cpu);

    elements[((1 * 12 + 10) * 4 + 2) * 5 + 3] = -1;
    run(reorder::primitive_desc(cpu, plain, cpu, blocked),
        {{DNNL_ARG_SRC, memory(plain, cpu, elements.data())}, {DNNL_ARG_DST, image}});
    run(DESCRIBE(eltwise_forward, primitive_attr(), prop_kind::forward_inference,
                 algorithm::eltwise_log, TWICE(blocked), 0.F, 0.F),
        {{DNNL_ARG_SRC, image}, {DNNL_ARG_DST, result}});
    run(reorder::primitive_desc(cpu, blocked, cpu, plain), {{DNNL_ARG_SRC, result}});
}

#if DNNL_VERSION_MAJOR > 2
using graph::logical_tensor;
using graph::op;

static logical_tensor matrix(size_t id, const dims &shape)
{
    return {id, logical_tensor::data_type::f32, shape, logical_tensor::layout_type::strided};
}

static void run_graph(const std::vector<op> &operations, std::map<size_t, float *> elements)
{
    graph::graph whole(engine::kind::cpu);

    for (const op &each : operations)
        whole.add_op(each);
    whole.finalize();
    for (const graph::partition &part : whole.get_partitions()) {
        const auto inputs = part.get_input_ports(), outputs = part.get_output_ports();
        std::vector<graph::tensor> in, out;
        for (const logical_tensor &each : inputs)
            in.emplace_back(each, cpu, elements[each.get_id()]);
        for (const logical_tensor &each : outputs)
            out.emplace_back(each, cpu, elements[each.get_id()]);
        part.compile(inputs, outputs, cpu).execute(queue, in, out);
        queue.wait();
    }
}

/* A product with a fused ReLU, and then a softmax. */
static void graphs(long)
{
    float left[] = {1, 2, 3, 4, 5, 6}, right[] = {1, -1, 0, 0, 1, 0}, rectified[4], result[4];
    op softmax(2, op::kind::SoftMax, {matrix(3, {2, 2})}, {matrix(4, {2, 2})}, "head");

    run_graph({op(0, op::kind::MatMul, {matrix(0, {2, 3}), matrix(1, {3, 2})}, {matrix(2, {2, 2})},
                  "a_name_too_long_to_lie_in_its_string"),
               op(1, op::kind::ReLU, {matrix(2, {2, 2})}, {matrix(3, {2, 2})}, "relu")},
              {{0, left}, {1, right}, {3, rectified}});
    softmax.set_attr<int64_t>(op::attr::axis, 1);
    run_graph({softmax}, {{3, rectified}, {4, result}});
}
#else
static void graphs(long) {}
#endif

int main()
{
    const request requests[] = {{"quantized", quantized},
                                {"product", product},
                                {"logarithm", logarithm},
                                {"graphs", graphs},
                                {}};
    return serve(requests);
}
