/* One transformer block on OpenBLAS, with random weights, instrumented with tensortrace.h. It runs
 * until it is ended, or for as many steps as its argument says. */
#define TT_RUNTIME "demo"
#include <tensortrace.h>

#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { TOKENS = 64, WIDTH = 256, HEADS = 4, HEAD_WIDTH = WIDTH / HEADS, HIDDEN = 4 * WIDTH };

struct matrix {
    int64_t shape[2];
    float *data;
};

#define IN(matrix) tt_input(TT_F32, (matrix).data, 2, (matrix).shape)
#define OUT(matrix) tt_output(TT_F32, (matrix).data, 2, (matrix).shape)

static int rows(struct matrix matrix)
{
    return (int)matrix.shape[0];
}

static int columns(struct matrix matrix)
{
    return (int)matrix.shape[1];
}

static float *row_of(struct matrix matrix, int row)
{
    return matrix.data + row * matrix.shape[1];
}

static struct matrix random_matrix(int64_t height, int64_t width)
{
    const struct matrix matrix = {{height, width}, malloc(sizeof(float) * height * width)};

    if (!matrix.data)
        abort();
    for (int64_t i = 0; i < height * width; i++)
        matrix.data[i] = (float)((drand48() - 0.5) / sqrt((double)height));
    return matrix;
}

static void linear(const char *name, struct matrix x, struct matrix weights, struct matrix y)
{
    struct tt_span span = TT_BEGIN(TT_MATMUL, name);

    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows(x), columns(y), columns(x), 1,
                x.data, columns(x), weights.data, columns(y), 0, y.data, columns(y));
    TT_END(&span, IN(x), IN(weights), OUT(y), tt_impl(openblas_get_corename()));
}

static void rms_norm(const char *name, struct matrix x, struct matrix y)
{
    const float epsilon = 1e-5F;
    struct tt_span span = TT_BEGIN(TT_LAYER_NORMALIZATION, name);

    for (int row = 0; row < rows(x); row++) {
        const float squares = cblas_sdot(columns(x), row_of(x, row), 1, row_of(x, row), 1);
        const float scale = 1 / sqrtf(squares / (float)columns(x) + epsilon);
        for (int i = 0; i < columns(x); i++)
            row_of(y, row)[i] = scale * row_of(x, row)[i];
    }
    TT_END(&span, IN(x), OUT(y), tt_attr_float("epsilon", epsilon));
}

static void softmax_rows(struct matrix x)
{
    for (int row = 0; row < rows(x); row++) {
        float *values = row_of(x, row), largest = -INFINITY, sum = 0;
        for (int i = 0; i < columns(x); i++)
            largest = fmaxf(largest, values[i]);
        for (int i = 0; i < columns(x); i++)
            sum += values[i] = expf(values[i] - largest);
        cblas_sscal(columns(x), 1 / sum, values, 1);
    }
}

static void attend(struct matrix qkv, struct matrix scores, struct matrix y)
{
    struct tt_span span = TT_BEGIN(TT_ATTENTION, "attention.heads");

    for (int64_t start = 0; start < WIDTH; start += HEAD_WIDTH) {
        const float *queries = qkv.data + start, *keys = queries + WIDTH, *values = keys + WIDTH;
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, TOKENS, TOKENS, HEAD_WIDTH,
                    1 / sqrtf(HEAD_WIDTH), queries, columns(qkv), keys, columns(qkv), 0,
                    scores.data, TOKENS);
        softmax_rows(scores);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, TOKENS, HEAD_WIDTH, TOKENS, 1,
                    scores.data, TOKENS, values, columns(qkv), 0, y.data + start, WIDTH);
    }
    TT_END(&span, IN(qkv), OUT(y), tt_attr_int("heads", HEADS));
}

static void silu(const char *name, struct matrix x)
{
    struct tt_span span = TT_BEGIN(TT_ELTWISE, name);

    for (int i = 0; i < rows(x) * columns(x); i++)
        x.data[i] /= 1 + expf(-x.data[i]);
    TT_END(&span, IN(x), OUT(x));
}

static void add(const char *name, struct matrix x, struct matrix sum)
{
    struct tt_span span = TT_BEGIN(TT_BINARY, name);

    cblas_saxpy(rows(x) * columns(x), 1, x.data, 1, sum.data, 1);
    TT_END(&span, IN(x), IN(sum), OUT(sum));
}

struct block {
    struct matrix to_qkv, to_output, up, down;        /* weights */
    struct matrix normed, qkv, scores, mixed, hidden; /* activations */
};

static void run_block(const struct block *block, struct matrix x)
{
    struct tt_span whole = TT_BEGIN(TT_GRAPH, "block");

    struct tt_span part = TT_BEGIN(TT_GRAPH, "attention");
    rms_norm("attention.norm", x, block->normed);
    linear("attention.qkv", block->normed, block->to_qkv, block->qkv);
    attend(block->qkv, block->scores, block->mixed);
    linear("attention.out", block->mixed, block->to_output, block->normed);
    add("attention.add", block->normed, x);
    TT_END(&part);

    part = TT_BEGIN(TT_GRAPH, "mlp");
    rms_norm("mlp.norm", x, block->normed);
    linear("mlp.up", block->normed, block->up, block->hidden);
    silu("mlp.silu", block->hidden);
    linear("mlp.down", block->hidden, block->down, block->normed);
    add("mlp.add", block->normed, x);
    TT_END(&part);

    rms_norm("final.norm", x, x);
    TT_END(&whole, IN(x), OUT(x));
}

int main(int argc, char **argv)
{
    const long steps = argc > 1 ? strtol(argv[1], NULL, 10) : -1;
    static struct block block;
    static struct matrix x;

    block = (struct block){.to_qkv = random_matrix(WIDTH, 3L * WIDTH),
                           .to_output = random_matrix(WIDTH, WIDTH),
                           .up = random_matrix(WIDTH, HIDDEN),
                           .down = random_matrix(HIDDEN, WIDTH),
                           .normed = random_matrix(TOKENS, WIDTH),
                           .qkv = random_matrix(TOKENS, 3L * WIDTH),
                           .scores = random_matrix(TOKENS, TOKENS),
                           .mixed = random_matrix(TOKENS, WIDTH),
                           .hidden = random_matrix(TOKENS, HIDDEN)};
    x = random_matrix(TOKENS, WIDTH);
    for (long step = 0; step != steps; step++) {
        run_block(&block, x);
        usleep(100000);
    }
    return 0;
}
