/* Built against oneDNN: calls its gemm functions in each way that changes their verbose line. */
#include "serve.h"

#include <dnnl.h>

enum { M = 3, N = 5, K = 7, ROOM = 256 };

static void multiply(long way)
{
    static float a[ROOM], b[ROOM], c[ROOM];
    static int8_t bytes[ROOM];
    static int32_t sums[ROOM], offset;
    const char transa = way & 1 ? 'T' : 'n', transb = way & 2 ? 't' : 'N';
    const long padding = way & 4, lda = (way & 1 ? M : K) + padding;
    const long ldb = (way & 2 ? K : N) + 2 * padding;
    const float alpha = way & 8 ? 0.3F : 1, beta = way & 16 ? -2 : 0;

    if (dnnl_sgemm(transa, transb, M, N, K, alpha, a, lda, b, ldb, beta, c, N) ||
        dnnl_gemm_u8s8s32(transa, transb, 'F', M, N, K, alpha, (uint8_t *)bytes, lda, 0, bytes, ldb,
                          0, beta, sums, N, &offset) ||
        dnnl_gemm_s8s8s32(transa, transb, 'F', M, N, K, alpha, bytes, lda, 0, bytes, ldb, 0, beta,
                          sums, N, &offset))
        abort();
}

static void multiply_all_ways(long count)
{
    for (long way = 0; way < count; way++)
        multiply(way);
}

static void pass_bad_stride(long lda)
{
    static float matrix[ROOM];

    if (!dnnl_sgemm('N', 'N', M, N, K, 1, matrix, lda, matrix, N, 0, matrix, N))
        abort();
}

int main(void)
{
    return serve((struct request[]){{"ways", multiply_all_ways}, {"bad", pass_bad_stride}, {0}});
}
