/* Built against cuda.h and cupti.h. Stands in for a driver that has a GPU, and for CUPTI on it, so
 * that calls succeed. A kernel "runs" for as many microseconds as its grid is wide. */
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static CUdeviceptr next_address = 0x700000000000;
static CUpti_CallbackFunc callback;
static CUpti_TimestampCallbackFunc now;
static CUpti_BuffersCallbackRequestFunc lend;
static CUpti_BuffersCallbackCompleteFunc take;
static _Atomic bool recording;
static CUpti_ActivityKernel9 kernels[64];
static size_t kernel_count;
static uint32_t last_id;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

CUresult cuInit(unsigned flags)
{
    void *library = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);

    return !((int (*)(void))dlsym(library, "InitializeInjection"))();
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    *address = next_address;
    next_address += bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    *address = 0x600000000000;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocPitch(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                         unsigned element)
{
    *address = 0x500000000000;
    *pitch = 512;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **address, size_t bytes)
{
    *address = kernels;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    return CUDA_SUCCESS;
}

/* A kernel's handle is its name, and its function is one byte further on. */
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    *kernel = (CUkernel)(name - 1);
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    *function = (CUfunction)((char *)kernel + 1);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    *function = (CUfunction)name;
    return CUDA_SUCCESS;
}

static void launch(CUpti_CallbackId id, const void *parameters, CUfunction function, unsigned width)
{
    CUresult status = CUDA_SUCCESS;
    CUpti_CallbackData call = {.callbackSite = CUPTI_API_ENTER,
                               .functionParams = parameters,
                               .functionReturnValue = &status,
                               .symbolName = (const char *)function,
                               .correlationData = &(uint64_t){0},
                               .correlationId = ++last_id};

    if (!callback)
        return;
    callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
    pthread_mutex_lock(&lock);
    const uint64_t start = now();
    if (recording)
        kernels[kernel_count++] =
            (CUpti_ActivityKernel9){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                    .start = start,
                                    .end = start + 1000 * width,
                                    .correlationId = last_id};
    pthread_mutex_unlock(&lock);
    call.callbackSite = CUPTI_API_EXIT;
    callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **arguments, void **extra)
{
    const cuLaunchKernel_params parameters = {function, grid_x, grid_y, grid_z,    block_x, block_y,
                                              block_z,  shared, stream, arguments, extra};

    launch(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &parameters, function, grid_x);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra)
{
    const cuLaunchKernelEx_params parameters = {config, function, arguments, extra};

    launch(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, &parameters, function, config->gridDimX);
    return CUDA_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function,
                           void *context)
{
    callback = function;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function)
{
    now = function;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete)
{
    lend = request;
    take = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    recording = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    recording = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    size_t size, limit;
    uint8_t *buffer;

    lend(&buffer, &size, &limit);
    pthread_mutex_lock(&lock);
    const size_t used = kernel_count * sizeof *kernels;
    memcpy(buffer, kernels, used);
    kernel_count = 0;
    pthread_mutex_unlock(&lock);
    take(NULL, 0, buffer, size, used);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof *kernels : buffer;

    *record = (CUpti_Activity *)next;
    return next < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped)
{
    *dropped = 0;
    return CUPTI_SUCCESS;
}

/* Its status tells the test whether kernels are being timed. */
CUresult cuCtxSynchronize(void)
{
    return recording;
}
/* NOLINTEND(misc-unused-parameters) */
