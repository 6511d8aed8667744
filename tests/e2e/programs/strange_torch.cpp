/* Exports operations as libtorch does, but keeps its tensors in a way of its own. With ACCESSORS it
 * has functions of the right names that read something else. */
#include "serve.h"

#include <stdexcept>

#define EXPORTED __attribute__((noinline))

namespace at
{
struct Tensor {
    long *fields;
};

namespace native
{
#ifdef ACCESSORS
EXPORTED long size(const Tensor &tensor, long dimension)
{
    return tensor.fields[2 * dimension + 4];
}

EXPORTED long stride(const Tensor &tensor, long dimension)
{
    return tensor.fields[2 * dimension + 5];
}
#endif
} // namespace native

namespace _ops
{
struct is_nonzero {
    static bool call(const Tensor &tensor);
};

EXPORTED bool is_nonzero::call(const Tensor &tensor)
{
    if (!tensor.fields)
        throw std::invalid_argument("is_nonzero(Tensor self) -> bool");
    return tensor.fields[0];
}
} // namespace _ops
} // namespace at

static void call_twice(long)
{
    long fields[32] = {1, 1, 1, 1, 2, 3, 3, 1};

    try {
        at::_ops::is_nonzero::call({fields});
        at::_ops::is_nonzero::call({nullptr});
    } catch (const std::invalid_argument &) {
        puts("caught");
    }
}

int main()
{
    const request requests[] = {{"go", call_twice}, {nullptr, nullptr}};

    return serve(requests);
}
