/* Multiplies matrices for ever. */
#include <cblas.h>
#include <stdio.h>

enum { M = 30, N = 40, K = 50 };

static float a[M * K], b[K * N], c[M * N];

int main(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, M, N, K, 1, a, K, b, N, 0, c, N);
}
