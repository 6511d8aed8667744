#define TT_RUNTIME "header"
#include "../../support/serve.h"

#include <tensortrace.h>

static void go(long argument)
{
    struct tt_span span = TT_BEGIN(TT_MATMUL, "fc1");
    TT_END(&span, tt_attr_int("argument", argument));
}

int main(void)
{
    return serve((const struct request[]){{"go", go}, {0}});
}
