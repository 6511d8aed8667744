/* The `torch` package, as it shows in Python stacks. */
#include "runtimes/torch/library.h"

/* A user's own folder may be named torch too. So outside site-packages, only the package's
 * well-known parts count. */
#define FILES \
    "-packages/torch/|/torch/(_\\w+|amp|ao|autograd|cuda|distributed|distributions|functional|" \
    "fx|jit|nn|optim|overrides|serialization|utils)(/|\\.py$)"

static const struct phase_marker markers[] = {
    {PHASE_DATA, "/torch/utils/data/", false},
    {PHASE_BACKWARD, "/torch/autograd/__init__\\.py:(backward|grad)$", false},
    {PHASE_OPTIMIZER, "/torch/optim/", true},
    {PHASE_COMPILE, "/torch/(_dynamo/convert_frame|_inductor/compile_fx)\\.py:", false},
    {0},
};

const struct python_package torch_package = {
    .files = FILES,
    .markers = markers,
    /* Where both exist, `self` is a cell in the second. */
    .layer_calls = {"_wrapped_call_impl", "_call_impl"},
    .layer_file = "module.py",
    .children = "_modules",
    .optimizer_step = "Optimizer.step#*",
};
