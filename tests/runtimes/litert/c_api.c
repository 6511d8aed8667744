/* Runs the first signature of model.py's model through libLiteRt's C API. The wheel has no headers,
 * so the few declarations are here. */
#include "serve.h"

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { FLOAT32 = 1, INT32 = 2, CPU = 1, CUSTOM_MEMORY = 100 };

struct type {
    int element;
    unsigned rank : 7, has_strides : 1;
    int32_t dimensions[8];
    uint32_t strides[8];
};

struct device_memory {
    void *handle, *raw_handle;
};

int LiteRtCreateEnvironment(int count, const void *options, void **environment);
int LiteRtCreateModelFromFile(void *environment, const char *path, void **model);
int LiteRtCreateOptions(void **options);
int LiteRtSetOptionsHardwareAccelerators(void *options, int accelerators);
int LiteRtCreateCompiledModel(void *environment, void *model, void *options, void **compiled);
int LiteRtCreateTensorBufferFromHostMemory(const struct type *type, void *memory, size_t size,
                                           void (*release)(void *), void **buffer);
int LiteRtCreateManagedTensorBuffer(void *environment, int memory, const struct type *type,
                                    size_t size, void **buffer);
int LiteRtRegisterTensorBufferHandlers(void *environment, int memory, void *create, void *destroy,
                                       void *lock, void *unlock, void *clear, void *import,
                                       int device_tag, int queue_tag);
int LiteRtRunCompiledModel(void *compiled, size_t signature, size_t input_count, void **inputs,
                           size_t output_count, void **outputs);
int LiteRtRunCompiledModelAsync(void *compiled, size_t signature, size_t input_count, void **inputs,
                                size_t output_count, void **outputs, bool *async);

static _Alignas(64) float x[] = {1, 2.5, 3, 4, 5, 6};
static _Alignas(64) float chances[8];
static _Alignas(64) int32_t label[2];
static const struct type x_type = {FLOAT32, 2, false, {2, 3}, {0}};
static void *environment, *compiled, *input, *outputs[2];

static void print_result(int status)
{
    printf("[%d, [", status);
    for (int i = 0; i < 8; i++)
        printf("%s%.17g", i ? ", " : "", chances[i]);
    printf("], [%d, %d]]\n", label[0], label[1]);
}

static void run(long signature)
{
    print_result(LiteRtRunCompiledModel(compiled, signature, 1, &input, 2, outputs));
}

static void run_async(long signature)
{
    bool async;
    print_result(LiteRtRunCompiledModelAsync(compiled, signature, 1, &input, 2, outputs, &async));
}

static void run_forever(long signature)
{
    while (!LiteRtRunCompiledModel(compiled, signature, 1, &input, 2, outputs))
        continue;
}

/* Prints the microseconds that one run takes. */
static void time_runs(long count)
{
    struct timespec start, end;

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < count; i++)
        assert(!LiteRtRunCompiledModel(compiled, 0, 1, &input, 2, outputs));
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n",
           ((end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3) / count);
}

static int device_create(void *device, void *queue, const struct type *type, int memory,
                         size_t size, size_t packed_size, struct device_memory **created)
{
    static struct device_memory only = {x, x};

    (void)device, (void)queue, (void)type, (void)memory, (void)size, (void)packed_size;
    *created = &only;
    return 0;
}

static int device_lock(struct device_memory *memory, int mode, void **address)
{
    (void)mode;
    *address = memory->handle;
    return 0;
}

static int device_ignore(struct device_memory *memory)
{
    return !memory;
}

/* The input is in memory that LiteRT reaches only through an accelerator's handlers. */
static void run_from_device(long signature)
{
    void *buffer;

    assert(
        !LiteRtCreateManagedTensorBuffer(environment, CUSTOM_MEMORY, &x_type, sizeof x, &buffer));
    print_result(LiteRtRunCompiledModel(compiled, signature, 1, &buffer, 2, outputs));
}

/* LiteRT rejects the count, or the missing model, before it looks at a buffer. */
static void run_with_wild_buffers(long count)
{
    void *wild[] = {(void *)16, NULL, x};
    print_result(LiteRtRunCompiledModel(count == 3 ? compiled : NULL, 0, count, wild, 2, outputs));
}

int main(int argc, char **argv)
{
    const struct type chances_type = {FLOAT32, 2, false, {2, 4}, {0}};
    const struct type label_type = {INT32, 1, false, {2}, {0}};
    void *model, *options;

    assert(argc == 2 && !LiteRtCreateEnvironment(0, NULL, &environment));
    assert(!LiteRtRegisterTensorBufferHandlers(environment, CUSTOM_MEMORY, device_create,
                                               device_ignore, device_lock, device_ignore,
                                               device_ignore, NULL, 255, 255));
    assert(!LiteRtCreateModelFromFile(environment, argv[1], &model));
    assert(!LiteRtCreateOptions(&options) && !LiteRtSetOptionsHardwareAccelerators(options, CPU));
    assert(!LiteRtCreateCompiledModel(environment, model, options, &compiled));
    assert(!LiteRtCreateTensorBufferFromHostMemory(&x_type, x, sizeof x, NULL, &input));
    assert(!LiteRtCreateTensorBufferFromHostMemory(&chances_type, chances, sizeof chances, NULL,
                                                   &outputs[0]));
    assert(!LiteRtCreateTensorBufferFromHostMemory(&label_type, label, sizeof label, NULL,
                                                   &outputs[1]));
    return serve((struct request[]){{"run", run},
                                    {"async", run_async},
                                    {"forever", run_forever},
                                    {"time", time_runs},
                                    {"device", run_from_device},
                                    {"wild", run_with_wild_buffers},
                                    {0}});
}
