#include "../../support/serve.h"

#include <libtensortrace.h>

static void go(long count)
{
    struct tensortrace_span span;

    (void)count;
    tensortrace_begin(&span, "library", TT_KIND_EXEC, TT_MATMUL, "fc1");
    tensortrace_end(&span, NULL, 0);
}

int main(void)
{
    return serve((const struct request[]){{"go", go}, {0}});
}
