#include "runtimes/blas/call.h"

enum { CBLAS_ROW_MAJOR = 101, CBLAS_COLUMN_MAJOR };
enum { CBLAS_NO_TRANS = 111, CBLAS_TRANS, CBLAS_CONJ_TRANS, CBLAS_CONJ, CBLAS_PACKED = 151 };

enum operand { OPERAND_A, OPERAND_B, OPERAND_C, OPERAND_COUNT };

/* One group of a call: `batch` products of m x k by k x n. For gemv, n is 1. */
struct product {
    const int64_t *fields;
    int64_t m, n, k, batch;
    const char *operations[OPERAND_COUNT];
    bool row_major;
};

/* Fortran's letter for what is done to a matrix first: N, T, C, R to conjugate it only, or P if it
 * is packed. NULL for an invalid argument. */
static const char *operation_of(const struct routine *routine, int64_t value)
{
    static const struct {
        const char *letter;
        int64_t number;
    } operations[] = {{"N", CBLAS_NO_TRANS},
                      {"T", CBLAS_TRANS},
                      {"C", CBLAS_CONJ_TRANS},
                      {"R", CBLAS_CONJ},
                      {"P", CBLAS_PACKED}};

    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++)
        if (routine->interface == INTERFACE_CBLAS
                ? value == operations[i].number
                : g_ascii_toupper((char)value) == *operations[i].letter)
            return operations[i].letter;
    return NULL;
}

static bool transposes(const char *operation)
{
    return *operation == 'T' || *operation == 'C';
}

static bool read_product(struct product *product, const struct routine *routine,
                         const int64_t *fields)
{
    const int64_t layout = fields[BLAS_LAYOUT];

    *product = (struct product){
        .fields = fields,
        .m = fields[BLAS_M],
        .n = fields[BLAS_N],
        .k = fields[BLAS_K],
        .batch = routine_takes(routine, BLAS_BATCH) ? fields[BLAS_BATCH] : 1,
        .operations = {operation_of(routine, fields[BLAS_TRANSA]),
                       routine->is_gemv ? "N" : operation_of(routine, fields[BLAS_TRANSB]), "N"},
        .row_major = layout == CBLAS_ROW_MAJOR || routine->interface == INTERFACE_DNNL};
    if (!product->operations[OPERAND_A] || !product->operations[OPERAND_B] ||
        (routine_takes(routine, BLAS_LAYOUT) && layout != CBLAS_ROW_MAJOR &&
         layout != CBLAS_COLUMN_MAJOR))
        return false;
    /* Unlike gemm's, gemv's m and n measure A before it is transposed. */
    if (routine->is_gemv) {
        const bool transposed = transposes(product->operations[OPERAND_A]);
        product->m = fields[transposed ? BLAS_N : BLAS_M];
        product->k = fields[transposed ? BLAS_M : BLAS_N];
        product->n = 1;
    }
    /* Reject an empty group: it is a sign that 64-bit sizes were read as 32-bit ones. */
    return product->m >= 0 && product->n >= 0 && product->k >= 0 &&
           product->batch >= routine_takes(routine, BLAS_GROUPS);
}

static int64_t rows_of(const struct product *product, enum operand operand)
{
    return operand == OPERAND_B ? product->k : product->m;
}

static int64_t columns_of(const struct product *product, enum operand operand)
{
    return operand == OPERAND_A ? product->k : product->n;
}

static void add_operand(struct event *event, const struct routine *routine,
                        const struct product *product, enum operand operand)
{
    struct tensor *tensor = event_add_tensor(event, operand == OPERAND_C ? TENSOR_OUT : TENSOR_IN,
                                             dtype_name(routine->precision->dtypes[operand]));
    const int64_t leading = product->fields[BLAS_LDA + operand];
    const bool is_vector = routine->is_gemv && operand != OPERAND_A;
    const bool by_rows =
        is_vector || product->row_major != transposes(product->operations[operand]);
    const int64_t shape[] = {product->batch, rows_of(product, operand),
                             columns_of(product, operand)};
    int64_t strides[] = {product->fields[BLAS_STRIDE_A + operand], by_rows ? leading : 1,
                         by_rows ? 1 : leading};
    const int first = routine_takes(routine, BLAS_BATCH) ? 0 : 1;

    tensor->rank = 3 - first - is_vector;
    for (int i = 0; i < tensor->rank; i++)
        tensor->shape[i] = shape[first + i];
    /* A group's matrices lie anywhere, and a packed one has no strides. */
    if (!routine_takes(routine, BLAS_GROUPS) && *product->operations[operand] != 'P')
        tensor_set_strides(tensor, strides + first);
}

static void add_arguments(struct event *event, const struct routine *routine,
                          const struct product *product)
{
    static const char *const leading_keys[][OPERAND_COUNT] = {{"lda", "ldb", "ldc"},
                                                              {"lda", "incx", "incy"}};

    event_add_int(event, "m", product->fields[BLAS_M]);
    event_add_int(event, "n", product->fields[BLAS_N]);
    if (!routine->is_gemv)
        event_add_int(event, "k", product->k);
    if (routine_takes(routine, BLAS_BATCH))
        event_add_int(event, "batch", product->batch);

    /* The tensors' strides already show these. */
    event_add_text(event, "layout", product->row_major ? "row" : "column")->lengthy = true;
    event_add_text(event, "transa", product->operations[OPERAND_A])->lengthy = true;
    if (!routine->is_gemv)
        event_add_text(event, "transb", product->operations[OPERAND_B])->lengthy = true;
    for (int operand = 0; operand < OPERAND_COUNT; operand++)
        event_add_int(event, leading_keys[routine->is_gemv][operand],
                      product->fields[BLAS_LDA + operand])
            ->lengthy = true;
}

/* Adds the product of four factors to a total. False if it overflows. */
static bool accumulate(int64_t *total, int64_t a, int64_t b, int64_t c, int64_t d)
{
    return !__builtin_mul_overflow(a, b, &a) && !__builtin_mul_overflow(a, c, &a) &&
           !__builtin_mul_overflow(a, d, &a) && !__builtin_add_overflow(*total, a, total);
}

static void add_flops(struct event *event, const struct routine *routine,
                      const struct product *products, unsigned count)
{
    int64_t multiplications = 0, flops = 0, bytes = 0;
    bool fits = true;

    for (const struct product *product = products; product < products + count; product++) {
        fits &= accumulate(&multiplications, product->batch, product->m, product->n, product->k);
        for (int operand = 0; operand < OPERAND_COUNT; operand++) {
            const bool shared = routine_takes(routine, BLAS_STRIDE_A) && product->batch &&
                                !product->fields[BLAS_STRIDE_A + operand];
            fits &= accumulate(&bytes, shared ? 1 : product->batch, rows_of(product, operand),
                               columns_of(product, operand), routine->precision->sizes[operand]);
        }
    }
    if (fits && accumulate(&flops, multiplications, 2, routine_is_complex(routine) ? 4 : 1, 1)) {
        event_add_int(event, FLOPS_KEY, flops);
        event_add_int(event, BYTES_KEY, bytes);
    }
}

void call_describe(struct event *event, const struct routine *routine,
                   const struct blas_problem *groups, unsigned group_count)
{
    const int64_t given = routine_takes(routine, BLAS_GROUPS) ? groups->fields[BLAS_GROUPS] : 1;
    struct product products[BLAS_MAX_GROUPS];

    if (given < 1 || group_count > BLAS_MAX_GROUPS)
        return;
    for (unsigned i = 0; i < group_count; i++)
        if (!read_product(&products[i], routine, groups[i].fields))
            return;
    for (unsigned i = 0; i < group_count; i++)
        for (int operand = 0; operand < OPERAND_COUNT; operand++)
            add_operand(event, routine, &products[i], operand);
    if (group_count == 1)
        add_arguments(event, routine, products);
    else
        event_add_int(event, "groups", given);
    event->cut = given > group_count;
    if (!event->cut)
        add_flops(event, routine, products, group_count);
}
