/* Dumps tensors of every type and layout, and some that no tracer should believe. */
#define TT_RUNTIME "myrt"
#include <tensortrace.h>

#include "serve.h"

#include <math.h>
#include <sys/mman.h>

#define DIMS(...) ((const int64_t[]){__VA_ARGS__})
#define RANK(...) (int)(sizeof DIMS(__VA_ARGS__) / sizeof(int64_t))
#define TENSOR(dtype, data, ...) tt_output(dtype, data, RANK(__VA_ARGS__), DIMS(__VA_ARGS__))
#define UNUSED __attribute__((unused))

static float matrix[] = {1, 2.5F, 3, 4, 5, 6};
static uint32_t counting[TT_MAX_CONTENTS / sizeof(uint32_t) + 1];

static void plain(UNUSED long unused)
{
    TT_DUMP("matrix", TENSOR(TT_F32, matrix, 2, 3));
}

/* The same 16 bytes as each type. */
static void types(UNUSED long unused)
{
    static const uint64_t bytes[] = {0x3ff0c0013f800080, 0xc00a7fff80004180};

    for (int dtype = TT_F64; dtype <= TT_POINTER; dtype++)
        TT_DUMP("bytes", TENSOR(dtype, bytes, (int64_t)(sizeof bytes / tt_dtype_size(dtype))));
}

/* Every value of a type of one or two bytes. */
static void every(long dtype)
{
    static uint16_t patterns[1 << 16];
    const unsigned size = tt_dtype_size((int)dtype), count = 1U << 8 * size;

    for (unsigned i = 0; i < count; i++)
        memcpy((char *)patterns + i * size, &i, size);
    TT_DUMP("every", TENSOR((int)dtype, patterns, count));
}

static void layouts(UNUSED long unused)
{
    const float special[] = {-NAN, INFINITY, -INFINITY, 1e-7F, 0.1F};

    TT_DUMP("scalar", tt_output(TT_F32, matrix + 1, 0, NULL));
    TT_DUMP("empty", TENSOR(TT_F32, NULL, INT64_C(1) << 40, 0));
    TT_DUMP("transposed", tt_strided(TENSOR(TT_F32, matrix, 3, 2), DIMS(1, 3)));
    TT_DUMP("reversed", tt_strided(TENSOR(TT_F32, matrix + 5, 3), DIMS(-2)));
    TT_DUMP("broadcast", tt_strided(TENSOR(TT_F32, matrix, 2, 2), DIMS(0, 1)));
    TT_DUMP("special", TENSOR(TT_F32, special, 5));
    TT_DUMP("named_host", tt_on_device(TENSOR(TT_F32, matrix, 1), "cpu"));
}

static void cube(UNUSED long unused)
{
    TT_DUMP("cube", TENSOR(TT_U32, counting, 3, 50, 70));
    TT_DUMP("permuted", tt_strided(TENSOR(TT_U32, counting, 70, 3, 50), DIMS(1, 3500, 70)));
}

static void vector(long length)
{
    TT_DUMP("vector", TENSOR(TT_U32, counting, length));
}

/* Says whether the tracer touched a page that it was told is a device's. */
static void device(UNUSED long unused)
{
    void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned char resident;

    TT_DUMP("far", tt_on_device(TENSOR(TT_F32, page, 4), "cuda:0"));
    printf("%d\n", mincore(page, 1, &resident) ? -1 : resident & 1);
    TT_DUMP("near", TENSOR(TT_F32, page, 4));
    printf("%d\n", mincore(page, 1, &resident) ? -1 : resident & 1);
}

static void wild(UNUSED long unused)
{
    static const int64_t thousand[1000];
    char *pages = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    mprotect(pages + 4096, 4096, PROT_NONE);
    TT_DUMP("wild", TENSOR(TT_F32, (void *)0xdead0000, 2));
    TT_DUMP("kernel", TENSOR(TT_F32, (void *)0xffffffff81000000, 2));
    TT_DUMP("null", TENSOR(TT_F32, NULL, 2));
    TT_DUMP("runs_off", TENSOR(TT_F64, pages, 513));
    TT_DUMP("wild_stride", tt_strided(TENSOR(TT_F32, matrix, 2), DIMS(INT64_C(1) << 50)));
    TT_DUMP("rank_1000", tt_output(TT_F32, matrix, 1000, thousand));
    TT_DUMP("negative_rank", tt_output(TT_F32, matrix, -1, thousand));
    TT_DUMP("no_shape", tt_output(TT_F32, matrix, 2, NULL));
    TT_DUMP("overflow", TENSOR(TT_F32, matrix, INT64_C(1) << 32, INT64_C(1) << 32));
    TT_DUMP("bytes_overflow", TENSOR(TT_F32, matrix, INT64_C(1) << 62));
    TT_DUMP("negative", TENSOR(TT_F32, matrix, -1, -1));
    TT_DUMP("unknown_type", TENSOR(77, matrix, 2));
    plain(0);
}

/* The buffer changes while a batch is open, so a late copy would be wrong. */
static void in_place(UNUSED long unused)
{
    int32_t state[] = {0, 0};

    TT_BATCH_BEGIN();
    for (int i = 1; i <= 3; i++) {
        struct tt_span before = TT_BEGIN(TT_VIEW, "shape_only");
        TT_END(&before, TENSOR(TT_I32, NULL, 2));
        struct tt_span span = TT_BEGIN(TT_ELTWISE, "step");
        state[0] = i;
        TT_END(&span, TENSOR(TT_I32, state, 2), tt_input(TT_F32, matrix, 0, NULL));
        state[1] = i;
        TT_DUMP("state", TENSOR(TT_I32, state, 2));
    }
    TT_BATCH_END();
}

int main(void)
{
    for (uint32_t i = 0; i < sizeof counting / sizeof *counting; i++)
        counting[i] = i;
    return serve((const struct request[]){{"plain", plain},
                                          {"types", types},
                                          {"every", every},
                                          {"layouts", layouts},
                                          {"cube", cube},
                                          {"vector", vector},
                                          {"device", device},
                                          {"wild", wild},
                                          {"in_place", in_place},
                                          {0}});
}
