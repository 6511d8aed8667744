/* OpenVINO: the core library, which each of its APIs and plugins loads. */
#include "decode/unsupported.h"

static bool recognise(struct source *source, GError **error)
{
    static struct unsupported openvino = {"OpenVINO", .exports = {"get_openvino_version"}};

    return unsupported_recognise(&openvino, source, error);
}

const struct runtime openvino_runtime = {
    .name = "openvino",
    .probes = {.recognise = recognise},
};
