/* ONNX Runtime: its C library, or the Python module, which has a private copy. */
#include "decode/unsupported.h"

static bool recognise(struct source *source, GError **error)
{
    static struct unsupported onnxruntime = {
        "ONNX Runtime", .exports = {"OrtGetApiBase", "PyInit_onnxruntime_pybind11_state"}};

    return unsupported_recognise(&onnxruntime, source, error);
}

const struct runtime onnxruntime_runtime = {
    .name = "onnxruntime",
    .probes = {.recognise = recognise},
};
