/* Operations that make NaNs and infinities, and others that only pass them on. */
#define TT_RUNTIME "myrt"
#include "serve.h"

#include <math.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <tensortrace.h>

enum { ROWS = 4, COLUMNS = 3000, SIZE = ROWS * COLUMNS, LAYERS = 3, PAGE = 4096 };

static const int64_t shape[] = {ROWS, COLUMNS};

static void apply(const char *name, float (*function)(float), const float *x, float *y)
{
    struct tt_span span = TT_BEGIN(TT_ELTWISE, name);

    for (int i = 0; i < SIZE; i++)
        y[i] = function(x[i]);
    TT_END(&span, tt_input(TT_F32, x, 2, shape), tt_output(TT_F32, y, 2, shape));
}

static float decrement(float x)
{
    return x - 1;
}

static float square(float x)
{
    return x * x;
}

/* Each layer takes 1 from element [2, 1234], and then its root. */
static void run_model(float start, bool in_place)
{
    static const char *const names[LAYERS] = {"layer0", "layer1", "layer2"};
    static float input[SIZE], first[SIZE], second[SIZE], outputs[LAYERS][SIZE];
    const float *x = input;

    for (int i = 0; i < SIZE; i++)
        input[i] = i == 2 * COLUMNS + 1234 ? start : 10;
    TT_BATCH_BEGIN();
    struct tt_span model = TT_BEGIN(TT_GRAPH, "model");
    for (int i = 0; i < LAYERS; x = outputs[i++]) {
        struct tt_span layer = TT_BEGIN(TT_GRAPH, names[i]);
        float *shifted = in_place ? outputs[i] : first, *root = in_place ? outputs[i] : second;
        apply("shift", decrement, x, shifted);
        apply("sqrt", sqrtf, shifted, root);
        apply("square", square, root, outputs[i]);
        TT_END(&layer, tt_input(TT_F32, x, 2, shape), tt_output(TT_F32, outputs[i], 2, shape));
    }
    TT_END(&model, tt_input(TT_F32, input, 2, shape), tt_output(TT_F32, x, 2, shape));
    TT_BATCH_END();
}

static void model(long tenths)
{
    run_model(tenths < 0 ? NAN : (float)tenths / 10, false);
}

static void model_in_place(long tenths)
{
    run_model((float)tenths / 10, true);
}

#define REPORT(name, ...) \
    do { \
        struct tt_span span = TT_BEGIN(TT_OTHER, name); \
        TT_END(&span, __VA_ARGS__); \
    } while (0)

enum value { NOT_A_NUMBER, INFINITE, FINITE };

/* The values on either side of each boundary, and with either sign. */
static void store(void *element, enum tt_dtype dtype, enum value value)
{
    const int bits = dtype == TT_F64 ? 64 : dtype == TT_F32 ? 32 : 16;
    const int fraction = dtype == TT_F64 ? 52 : dtype == TT_F32 ? 23 : dtype == TT_F16 ? 10 : 7;
    const uint64_t sign = UINT64_C(1) << (bits - 1), infinity = sign - (UINT64_C(1) << fraction);
    const uint64_t choices[][2] = {
        {infinity + 1, sign - 1}, {infinity, infinity}, {infinity - 1, 0}};
    const uint64_t word = choices[value][random() % 2] | sign * (random() % 2);

    memcpy(element, &word, bits / 8);
}

/* A slice with steps, of which some run backwards or stand still, and then a permutation. */
struct layout {
    int64_t shape[3], strides[3], start, extent;
    int places[3];
};

static struct layout random_layout(void)
{
    static const int64_t steps[] = {1, 1, 1, 1, 2, 3, 70, -1, 0}, longest[] = {4, 6, 2500};
    const int turn = (int)(random() % 3), way = 1 + (int)(random() % 2);
    struct layout layout = {.extent = 1};

    for (int i = 2; i >= 0; i--) {
        const int place = layout.places[i] = (turn + way * i) % 3;
        const int64_t length = 1 + random() % longest[i], step = steps[random() % (i == 2 ? 9 : 6)];
        layout.shape[place] = length;
        layout.strides[place] = layout.extent * step;
        layout.start += step < 0 ? length - 1 : 0;
        layout.extent *= (length - 1) * labs(step) + 1 + (random() % 3 == 0);
    }
    return layout;
}

/* Prints the NaNs' count and first coordinates, and then the infinities'. */
static void random_tensor(enum tt_dtype dtype)
{
    const struct layout layout = random_layout();
    const int64_t *lengths = layout.shape, size = tt_dtype_size(dtype);
    const int64_t total = lengths[0] * lengths[1] * lengths[2], odds = 1 + random() % (2 * total);
    char *memory = malloc(layout.extent * size), *data = memory + layout.start * size;
    int64_t found[3][4] = {0};
    enum value value = FINITE;

    for (int64_t i = 0; i < layout.extent; i++)
        store(memory + i * size, dtype, random() % 2 ? NOT_A_NUMBER : INFINITE);
    for (int64_t nth = 0; nth < total; nth++) {
        int64_t index[3], rest = nth, offset = 0;
        for (int i = 2; i >= 0; i--) {
            const int place = layout.places[i];
            index[place] = rest % lengths[place];
            rest /= lengths[place];
            offset += index[place] * layout.strides[place];
        }
        if (layout.strides[layout.places[2]] || !index[layout.places[2]])
            value = random() % odds ? FINITE : (enum value)(random() % 2);
        store(data + offset * size, dtype, value);
        if (!found[value][0]++)
            memcpy(found[value] + 1, index, sizeof index);
    }
    for (int i = 0; i < 8; i++)
        printf(i < 7 ? "%ld " : "%ld\n", found[i / 4][i % 4]);
    REPORT("random", tt_strided(tt_output(dtype, data, 3, lengths), layout.strides));
    free(memory);
}

static void random_tensors(long count)
{
    srandom(1);
    for (long i = 0; i < count; i++)
        random_tensor((enum tt_dtype)(TT_F64 + i % 4));
}

/* An overflow, whose infinity then becomes a NaN, all in place. */
static void overflow(long unused __attribute__((unused)))
{
    static float x[SIZE];
    struct tt_span model = TT_BEGIN(TT_GRAPH, "model");

    memset(x, 0, sizeof x);
    x[7] = 100;
    apply("exp", expf, x, x);
    apply("square", square, x, x);
    apply("sin", sinf, x, x);
    apply("square", square, x, x);
    TT_END(&model, tt_output(TT_F32, x, 2, shape));
}

static void awkward(long unused __attribute__((unused)))
{
    static const float nans[] = {NAN, NAN, NAN, NAN}, zeros[4];
    static const int64_t two[] = {2}, none[] = {0}, vast[] = {1 << 20, 1 << 20}, tight[] = {1, 1};
    static const int64_t page[] = {PAGE / sizeof(float)}, beyond[] = {PAGE / sizeof(float) + 1};
    float *last_page = mmap(NULL, 2L * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    munmap(last_page + *page, PAGE);
    last_page[*page - 1] = NAN;
    REPORT("scalar", tt_output(TT_F32, nans, 0, NULL));
    REPORT("second", tt_output(TT_F32, zeros, 1, two), tt_output(TT_F32, nans, 1, two));
    REPORT("edge", tt_output(TT_F32, last_page, 1, page));
    REPORT("doubtful", tt_input(TT_I32, nans + 2, 1, two),
           tt_on_device(tt_input(TT_F32, nans, 1, two), "cuda:0"), tt_input(TT_F32, NULL, 1, two),
           tt_output(TT_F32, nans, 1, two));
    REPORT("device", tt_on_device(tt_output(TT_F32, nans, 1, two), "cuda:0"));
    REPORT("integers", tt_output(TT_I32, nans, 1, two));
    REPORT("empty", tt_output(TT_F32, nans, 1, none));
    REPORT("complex", tt_output(TT_C64, nans, 1, two));
    REPORT("unmapped", tt_output(TT_F32, last_page, 1, beyond));
    REPORT("vast", tt_strided(tt_output(TT_F32, nans, 2, vast), tight));
    TT_DUMP("dump", tt_output(TT_F32, nans, 1, two));
    munmap(last_page, PAGE);
}

int main(void)
{
    return serve((struct request[]){{"model", model},
                                    {"in_place", model_in_place},
                                    {"random", random_tensors},
                                    {"overflow", overflow},
                                    {"awkward", awkward},
                                    {0}});
}
