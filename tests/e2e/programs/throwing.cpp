#include <serve.h>
#include <tensortrace.h>

#include <stdexcept>
#include <string>

static void layer(bool fails)
{
    tt_span span = TT_BEGIN(TT_MATMUL, "layer");
    if (fails)
        throw std::runtime_error("shape mismatch");
    TT_END(&span, tt_attr("temporary", std::string(40, 't').c_str()));
}

static void steps(long count)
{
    long caught = 0;

    for (long i = 0; i < count; i++) {
        tt_span step = TT_BEGIN(TT_GRAPH, "step");
        try {
            layer(i % 2 == 0);
        } catch (const std::runtime_error &) {
            caught++;
        }
        TT_END(&step);
    }
    printf("%ld\n", caught);
}

int main()
{
    const request requests[] = {{"steps", steps}, {}};
    return serve(requests);
}
