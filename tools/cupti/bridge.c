/* Built against CUDA's and CUPTI's headers.
 *
 * Reports kernel launches to tensortrace with the time that they took on the device. The driver
 * loads it when CUDA_INJECTION64_PATH names it. CUPTI records kernels only while a tracer listens,
 * and hands the records over later, on another thread. */
#define TT_RUNTIME "cupti"
#include <tensortrace.h>

#include <cupti.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#define BUFFER_BYTES (256 << 10)
#define TICK_NS 100000000

static const CUpti_CallbackId launches[] = {
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
};

static __thread struct tt_span launch;
static __thread uint64_t launch_cpu_ns;
static atomic_bool timing;
static pthread_mutex_t ticking = PTHREAD_MUTEX_INITIALIZER;
static bool finished;

static bool succeeds(CUptiResult result, const char *purpose)
{
    const char *reason = "unknown error";

    if (result == CUPTI_SUCCESS)
        return true;
    cuptiGetResultString(result, &reason);
    fprintf(stderr, "tensortrace: CUPTI cannot %s: %s\n", purpose, reason);
    return false;
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static CUlaunchConfig config_of(CUpti_CallbackId function, const void *parameters)
{
    if (function == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx ||
        function == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz) {
        const CUlaunchConfig *config = ((const cuLaunchKernelEx_params *)parameters)->config;
        return config ? *config : (CUlaunchConfig){0};
    }
    /* The parameters of the other four begin alike. */
    const cuLaunchCooperativeKernel_params *call = parameters;
    return (CUlaunchConfig){call->gridDimX,
                            call->gridDimY,
                            call->gridDimZ,
                            call->blockDimX,
                            call->blockDimY,
                            call->blockDimZ,
                            call->sharedMemBytes,
                            call->hStream,
                            NULL,
                            0};
}

static void end_launch(CUpti_CallbackId function, const CUpti_CallbackData *call)
{
    const uint64_t cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    const CUlaunchConfig config = config_of(function, call->functionParams);
    const int64_t grid[] = {config.gridDimX, config.gridDimY, config.gridDimZ};
    const int64_t block[] = {config.blockDimX, config.blockDimY, config.blockDimZ};
    const CUresult status = *(const CUresult *)call->functionReturnValue;
    const bool timed = *call->correlationData && status == CUDA_SUCCESS;

    TT_END(&launch, tt_engine("gpu"), tt_attr_ints("grid", 3, grid),
           tt_attr_ints("block", 3, block), tt_attr_int("shared", config.sharedMemBytes),
           tt_attr_int("stream", (intptr_t)config.hStream),
           tt_attr_int("cpu_ns", (int64_t)(cpu_ns - launch_cpu_ns)),
           tt_attr_int("process_cpu_ns", (int64_t)cpu_ns),
           timed ? tt_await(call->correlationId) : tt_status(status));
}

static void CUPTIAPI on_launch(void *context, CUpti_CallbackDomain domain,
                               CUpti_CallbackId function, const void *data)
{
    const CUpti_CallbackData *call = data;

    (void)context;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API)
        return;
    if (call->callbackSite == CUPTI_API_ENTER) {
        *call->correlationData = timing;
        launch = TT_BEGIN_LAUNCH(call->symbolName ? call->symbolName : call->functionName);
        if (TT_ACTIVE(&launch))
            launch_cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    } else if (TT_ACTIVE(&launch)) {
        end_launch(function, call);
    }
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *record_limit)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *record_limit = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    CUpti_Activity *record = NULL;
    size_t dropped = 0;

    (void)size;
    TT_BATCH_BEGIN();
    while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
        /* Later versions of the record only add to this one. */
        const CUpti_ActivityKernel9 *kernel = (const CUpti_ActivityKernel9 *)record;
        /* The kernels of a graph share one launch, and one that never ended has no times. */
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && !kernel->graphId &&
            kernel->end > kernel->start)
            TT_DEVICE_TIME(kernel->correlationId, kernel->start, kernel->end - kernel->start);
    }
    TT_BATCH_END();
    if (cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS && dropped)
        TT_WARN(TT_KERNEL, "CUPTI dropped the device times of %zu kernels", dropped);
    free(buffer);
}

static uint64_t CUPTIAPI monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

/* Turns kernel timing on or off as a tracer attaches or leaves, and collects the times so far. */
static bool tick(void)
{
    const bool wanted = TT_WANTS(TT_KIND_EXEC, TT_KERNEL);

    if (timing)
        cuptiActivityFlushAll(0);
    if (wanted != timing && !succeeds((wanted ? cuptiActivityEnable : cuptiActivityDisable)(
                                          CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL),
                                      "time kernels"))
        return false;
    timing = wanted;
    return true;
}

static void *keep_ticking(void *unused)
{
    for (bool going = true; going;) {
        nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
        pthread_mutex_lock(&ticking);
        going = !finished && tick();
        pthread_mutex_unlock(&ticking);
    }
    return unused;
}

static void finish(void)
{
    pthread_mutex_lock(&ticking);
    finished = true;
    if (timing)
        cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_unlock(&ticking);
}

/* A forked child has neither the thread nor a usable driver. */
static void forget(void)
{
    ticking = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    timing = false;
}

/* The thread takes none of the program's signals. */
static void start_ticking(void)
{
    sigset_t all, before;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, keep_ticking, NULL) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_atfork(NULL, NULL, forget);
    atexit(finish);
}

/* Called from cuInit. It never fails, since the program must run even without CUPTI. */
int InitializeInjection(void)
{
    CUpti_SubscriberHandle subscriber;
    bool ready = succeeds(cuptiSubscribe(&subscriber, on_launch, NULL), "report launches");

    for (size_t i = 0; ready && i < sizeof launches / sizeof *launches; i++)
        ready =
            succeeds(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, launches[i]),
                     "report launches");
    if (ready && succeeds(cuptiActivityRegisterTimestampCallback(monotonic_ns), "use our clock") &&
        succeeds(cuptiActivityRegisterCallbacks(lend_buffer, take_buffer), "time kernels") &&
        tick())
        start_ticking();
    return 1;
}
