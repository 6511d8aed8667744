/* Built against Halide.h. A JIT program that knows nothing of the bridge. */
#include <Halide.h>

int main()
{
    Halide::Var x("x");
    Halide::Func square("square");

    square(x) = x * x;
    square.trace_stores().realize({3});
}
