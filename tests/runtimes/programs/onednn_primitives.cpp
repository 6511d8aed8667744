/* Built against oneDNN 2.x or 3.x: primitives of many kinds, types, layouts and attributes. */
#include <dnnl.hpp>
#include <serve.h>

#include <ctime>
#include <new>

using namespace dnnl;
using md = memory::desc;
using dims = memory::dims;
using dt = memory::data_type;
using tag = memory::format_tag;
using arguments = std::unordered_map<int, memory>;

static engine cpu(engine::kind::cpu, 0);
static stream queue(cpu);
static const prop_kind training = prop_kind::forward_training;
static const prop_kind inference = prop_kind::forward_inference;

#if DNNL_VERSION_MAJOR == 2
#define DESCRIBE(type, attributes, ...) type::primitive_desc({__VA_ARGS__}, attributes, cpu)
#define BACKWARD(type, forward, ...) type::primitive_desc({__VA_ARGS__}, cpu, forward)
#define BY_VERSION(old, ...) old
#define TWICE(data) data
#define SCALE 1.F,
#else
#define DESCRIBE(type, attributes, ...) type::primitive_desc(cpu, __VA_ARGS__, attributes)
#define BACKWARD(type, forward, ...) type::primitive_desc(cpu, __VA_ARGS__, forward)
#define BY_VERSION(old, ...) __VA_ARGS__
#define TWICE(data) data, data
#define SCALE
#endif

static const primitive_attr plain;

static md floats(const dims &shape, tag format = tag::any)
{
    return md(shape, dt::f32, format);
}

static memory zeros(const md &desc)
{
    memory made(desc, cpu);
    if (desc.get_size())
        memset(made.get_data_handle(), 0, desc.get_size());
    return made;
}

static void run(const primitive_desc_base &desc, arguments given = {})
{
    for (int number : {DNNL_ARG_SRC, DNNL_ARG_SRC_1, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST,
                       DNNL_ARG_MEAN, DNNL_ARG_VARIANCE, DNNL_ARG_WORKSPACE, DNNL_ARG_SCRATCHPAD,
                       DNNL_ARG_DIFF_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_WEIGHTS}) {
        const md wanted = desc.query_md(query::exec_arg_md, number);
        if (!given.count(number) && wanted != md())
            given[number] = zeros(wanted);
    }
    primitive(desc.get()).execute(queue, given);
    queue.wait();
}

static primitive_attr fused()
{
    primitive_attr attributes;
    post_ops after;
    after.append_sum(0.5F);
    after.append_eltwise(SCALE algorithm::eltwise_relu, 0.25F, 0);
    attributes.set_post_ops(after);
    attributes.set_scratchpad_mode(scratchpad_mode::user);
    return attributes;
}

static void convolutions()
{
    const algorithm direct = algorithm::convolution_direct;
    const md in = floats({2, 3, 14, 12}), weights = floats({20, 3, 3, 5}),
             out = floats({2, 20, 7, 12});
    const dims strides = {2, 1}, padding = {1, 2};
    const auto forward = DESCRIBE(convolution_forward, plain, training, direct, in, weights, out,
                                  strides, padding, padding);
    run(forward);
    run(DESCRIBE(convolution_forward, fused(), inference, direct, in, weights, floats({20}), out,
                 strides, padding, padding));
    run(BACKWARD(convolution_backward_data, forward, direct, in, weights, out, strides, padding,
                 padding));
    run(BACKWARD(convolution_backward_weights, forward, direct, in, weights, out, strides, padding,
                 padding));
    run(DESCRIBE(convolution_forward, plain, inference, direct, floats({1, 8, 9}, tag::ncw),
                 floats({2, 3, 4, 3}), floats({1, 6, 5}), dims{1}, dims{1}, dims{0}, dims{0}));
    run(DESCRIBE(convolution_forward, plain, inference, direct,
                 md({1, 16, 4, 5, 6}, dt::s8, tag::any), md({16, 16, 1, 2, 3}, dt::s8, tag::any),
                 md({1, 16, 4, 4, 4}, dt::s32, tag::any), dims{1, 1, 1}, dims{0, 0, 0},
                 dims{0, 0, 0}));
    run(DESCRIBE(deconvolution_forward, plain, inference, algorithm::deconvolution_direct,
                 floats({1, 4, 5, 5}), floats({8, 4, 2, 2}), floats({1, 8, 10, 10}), dims{2, 2},
                 dims{0, 0}, dims{0, 0}));
}

static void products()
{
    const md a = floats({4, 16}, tag::ab), b = floats({16, 8}, tag::ba),
             c = floats({4, 8}, tag::ab);
    const md unknown_rows = floats({DNNL_RUNTIME_DIM_VAL, 16}, tag::ab),
             row = floats({1, 8}, tag::ab);
    primitive_attr added;
    post_ops after;

    run(DESCRIBE(matmul, plain, a, b, c));
    run(DESCRIBE(matmul, plain, a, b, c));
    run(DESCRIBE(matmul, fused(), a, floats({16, 8}), row, c));
    run(DESCRIBE(matmul, plain, md({3, 4, 16}, dt::u8, tag::abc), md({1, 16, 8}, dt::s8, tag::abc),
                 md({3, 4, 8}, dt::s32, tag::abc)));
    run(DESCRIBE(matmul, plain, md({4, 16}, dt::f32, dims{32, 1}), b, c));
    run(DESCRIBE(matmul, plain, unknown_rows, b, floats({DNNL_RUNTIME_DIM_VAL, 8}, tag::ab)),
        {{DNNL_ARG_SRC, zeros(a)}, {DNNL_ARG_DST, zeros(c)}});
    after.append_binary(algorithm::binary_add, c);
    added.set_post_ops(after);
    run(DESCRIBE(matmul, added, a, b, c),
        {{DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, zeros(c)}});
    run(DESCRIBE(inner_product_forward, plain, inference, floats({2, 3, 4, 5}),
                 floats({7, 3, 4, 5}), floats({7}), floats({2, 7})));
    run(DESCRIBE(inner_product_forward, plain, training, a, floats({8, 16}), c));
}

static void images()
{
    using pooling = BY_VERSION(pooling_v2_forward, pooling_forward);
    using softmax = BY_VERSION(softmax_v2_forward, softmax_forward);
    const md image = floats({2, 20, 6, 8}, tag::nchw), pooled = floats({2, 20, 3, 4});
    const md blocked = floats({2, 20, 6, 8}, tag::nChw8c), row = floats({1, 20, 1, 1}, tag::nchw);
    const dims none = {0, 0}, two = {2, 2};

    run(reorder::primitive_desc(cpu, image, cpu, blocked));
    run(reorder::primitive_desc(cpu, blocked, cpu, md({2, 20, 6, 8}, dt::s8, tag::nhwc)));
    run(DESCRIBE(pooling, plain, training, algorithm::pooling_max, image, pooled, two, two, none,
                 none, none));
    run(DESCRIBE(pooling, plain, inference, algorithm::pooling_avg_include_padding, blocked, pooled,
                 two, dims{3, 2}, dims{0, 1}, dims{1, 1}, none));
    run(DESCRIBE(eltwise_forward, plain, inference, algorithm::eltwise_gelu_erf, TWICE(blocked),
                 0.F, 0.F));
    run(DESCRIBE(eltwise_forward, plain, training, algorithm::eltwise_clip, TWICE(image), -1.5F,
                 6.F));
    run(DESCRIBE(softmax, plain, inference, algorithm::softmax_accurate, image, image, 1));
    run(DESCRIBE(softmax, plain, inference, algorithm::softmax_log, image, image, 3));
    run(DESCRIBE(binary, plain, algorithm::binary_mul, image, row, image));
    run(DESCRIBE(reduction, plain, algorithm::reduction_norm_lp_sum, image, row, 2.F, 0.5F));
    run(DESCRIBE(resampling_forward, plain, inference, algorithm::resampling_nearest, image,
                 pooled));
    run(DESCRIBE(batch_normalization_forward, plain, inference, TWICE(image), 1e-5F,
                 normalization_flags::use_global_stats | normalization_flags::fuse_norm_relu));
    run(DESCRIBE(lrn_forward, plain, inference, algorithm::lrn_across_channels, TWICE(image), 5,
                 1e-4F, 0.75F, 1.F));
#if DNNL_VERSION_MAJOR == 2
    run(pooling_forward::primitive_desc(
        {inference, algorithm::pooling_max, image, pooled, two, two, none, none}, cpu));
    run(softmax_forward::primitive_desc({inference, image, 2}, cpu));
    run(logsoftmax_forward::primitive_desc({inference, image, 2}, cpu));
    run(shuffle_forward::primitive_desc({inference, image, 1, 4}, cpu));
#else
    run(shuffle_forward::primitive_desc(cpu, inference, image, image, 1, 4));
#endif
}

static void common(long)
{
    convolutions();
    products();
    images();
}

/* Its line and its arguments grow with the count. */
static void concatenate(long count)
{
    const md part = floats({2, 16, 4, 4}, tag::nchw);
    const std::vector<md> descs(count, part);
    arguments parts;

    for (int i = 0; i < count; i++)
        parts[DNNL_ARG_MULTIPLE_SRC + i] = zeros(part);
#if DNNL_VERSION_MAJOR == 2
    run(concat::primitive_desc(1, descs, cpu), parts);
#else
    run(concat::primitive_desc(cpu, 1, descs), parts);
#endif
}

/* The kinds whose objects are not decoded. */
static void rare(long)
{
    concatenate(2);
#if DNNL_VERSION_MAJOR > 2
    const md part = floats({2, 16, 4, 4}, tag::nchw);
    const arguments parts = {{DNNL_ARG_MULTIPLE_SRC, zeros(part)},
                             {DNNL_ARG_MULTIPLE_SRC + 1, zeros(part)}};
    run(sum::primitive_desc(cpu, {1.F, 2.F}, {part, part}), parts);
    run(layer_normalization_forward::primitive_desc(cpu, inference, part, part, 1e-5F,
                                                    normalization_flags::none));
    run(prelu_forward::primitive_desc(cpu, inference, part, part, part));
    run(group_normalization_forward::primitive_desc(cpu, inference, part, part, 2, 1e-5F,
                                                    normalization_flags::none));
#endif
}

/* For that many seconds of processor time, products whose strides no tuned kernel takes. They all
 * differ, since oneDNN's cache would skip the dispatch. */
static void reference(long seconds)
{
    const clock_t end = clock() + seconds * CLOCKS_PER_SEC;
    memory::dim pitch = 192;

    do {
        const md sparse({96, 96}, dt::f32, dims{pitch++, 2});
        run(DESCRIBE(matmul, plain, sparse, sparse, sparse));
    } while (clock() < end);
    puts("null");
}

static void fail_to_create(long)
{
    const md a = floats({4, 4}, tag::ab);

    printf("%d\n", dnnl_primitive_create(nullptr, DESCRIBE(matmul, plain, a, a, a).get()));
}

/* Each of these functions ends by jumping to a helper, which finds the fault. */
static void fail_in_helper(long)
{
#if DNNL_VERSION_MAJOR == 2
    printf("%d\n", dnnl_eltwise_forward_desc_init(nullptr, dnnl_forward_inference,
                                                  dnnl_eltwise_relu, nullptr, 0, 0));
#else
    printf("%d\n",
           dnnl_sum_primitive_desc_create(nullptr, nullptr, nullptr, 0, nullptr, nullptr, nullptr));
#endif
}

static void fail_to_find_engine(long)
{
    dnnl_engine_t absent;

    printf("%d\n", dnnl_engine_create(&absent, dnnl_cpu, 7));
}

static void fail(long)
{
    const md a = floats({4, 16}, tag::ab), b = floats({16, 8}, tag::ab),
             c = floats({4, 8}, tag::ab);

    try {
        DESCRIBE(matmul, plain, a, a, c);
    } catch (const error &failure) {
        printf("%d\n", failure.status);
    }
    try {
        matmul(DESCRIBE(matmul, plain, a, b, c)).execute(queue, {{DNNL_ARG_SRC, zeros(a)}});
    } catch (const error &failure) {
        printf("%d\n", failure.status);
    }
}

static thread_local bool out_of_memory;

void *operator new(size_t size)
{
    void *made = out_of_memory ? nullptr : malloc(size);
    return made ? made : throw std::bad_alloc();
}

__attribute__((noinline)) void operator delete(void *made) noexcept
{
    free(made);
}

__attribute__((noinline)) void operator delete(void *made, size_t) noexcept
{
    free(made);
}

/* Every other execution throws from inside the library. */
static void throw_through(long count)
{
    const md data = floats({4, 16}, tag::ab);
    const memory tensor = zeros(data);
    const dnnl_exec_arg_t given[] = {{DNNL_ARG_SRC, tensor.get()}, {DNNL_ARG_DST, tensor.get()}};
    const eltwise_forward relu(DESCRIBE(eltwise_forward, plain, inference, algorithm::eltwise_relu,
                                        TWICE(data), 0.F, 0.F));
    long caught = 0;

    for (long i = 0; i < 2 * count; i++) {
        try {
            out_of_memory = i % 2 == 0;
            dnnl_primitive_execute(relu.get(), queue.get(), 2, given);
        } catch (const std::bad_alloc &) {
            caught++;
        }
    }
    printf("%ld\n", caught);
}

int main()
{
    const request requests[] = {{"common", common},           {"rare", rare},
                                {"concatenate", concatenate}, {"fail", fail},
                                {"helper", fail_in_helper},   {"uncreated", fail_to_create},
                                {"throw", throw_through},     {"engine", fail_to_find_engine},
                                {"reference", reference},     {}};
    return serve(requests);
}
