/* XLA: jaxlib's Python module, by its present or its former name, or a device's PJRT plugin. */
#include "decode/unsupported.h"

static bool recognise(struct source *source, GError **error)
{
    static struct unsupported xla = {
        "XLA", .exports = {"PyInit__jax", "PyInit_xla_extension", "GetPjrtApi"}};

    return unsupported_recognise(&xla, source, error);
}

const struct runtime xla_runtime = {
    .name = "xla",
    .probes = {.recognise = recognise},
};
