/* TensorFlow: the library with its C API, which the Python package loads too. */
#include "decode/unsupported.h"

static bool recognise(struct source *source, GError **error)
{
    static struct unsupported tensorflow = {"TensorFlow", .exports = {"TF_SessionRun"}};

    return unsupported_recognise(&tensorflow, source, error);
}

const struct runtime tensorflow_runtime = {
    .name = "tensorflow",
    .probes = {.recognise = recognise},
};
