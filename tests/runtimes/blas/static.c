/* Calls OpenBLAS inside a span of its own, and with arguments that it refuses. */
#include <tensortrace.h>

#include "serve.h"

#include <cblas.h>

static void multiply(long m)
{
    static float a[64], b[64], c[64];
    struct tt_span span = TT_BEGIN(TT_INNER_PRODUCT, "layer");

    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (int)m, 3, 4, 1, a, 4, b, 3, 0, c, 3);
    TT_END(&span);
}

int main(void)
{
    return serve((struct request[]){{"multiply", multiply}, {0}});
}
