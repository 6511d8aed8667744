/* Built against OpenCL's headers.
 *
 * A small OpenCL runtime with the header's device events. It prints OpenCL's own figure for each
 * launch, which it reads again afterwards, apart from the callback that reports it. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#define TT_RUNTIME "accelerate"
#include <tensortrace.h>

#include "serve.h"

#include <inttypes.h>
#include <semaphore.h>

#define COUNT 32768
#define GROUP 256

static const char *source = "kernel void saxpy(global float *y, int rounds)\n"
                            "{\n"
                            "    for (int i = 0; i < rounds; i++)\n"
                            "        y[get_global_id(0)] = 0.5f * y[get_global_id(0)] + 1;\n"
                            "}\n";

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel saxpy;
static sem_t reported;

static void check(cl_int status)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL status %d\n", status);
        exit(1);
    }
}

static uint64_t device_ns(cl_event event)
{
    cl_ulong start, end;

    check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    return end - start;
}

static void CL_CALLBACK report(cl_event event, __attribute__((unused)) cl_int status,
                               __attribute__((unused)) void *unused)
{
    TT_DEVICE_TIME((intptr_t)event, 0, device_ns(event));
    sem_post(&reported);
}

static cl_program compile(const char *text)
{
    struct tt_span span = TT_BEGIN_COMPILE("saxpy");
    cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    const cl_int status = clBuildProgram(program, 1, &device, "", NULL, NULL);
    char log[4096] = "";

    if (TT_ACTIVE(&span))
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    TT_END(&span, tt_engine("opencl"), tt_status(status), tt_attr_long("source", text),
           tt_attr_long("log", log));
    return program;
}

static cl_event launch(cl_mem y, int rounds, const cl_event *after)
{
    const size_t global = COUNT, local = GROUP;
    struct tt_span span = TT_BEGIN_LAUNCH("saxpy");
    cl_event event;

    check(clSetKernelArg(saxpy, 0, sizeof y, &y));
    check(clSetKernelArg(saxpy, 1, sizeof rounds, &rounds));
    check(clEnqueueNDRangeKernel(queue, saxpy, 1, NULL, &global, &local, 1, after, &event));
    check(clSetEventCallback(event, CL_COMPLETE, report, NULL));
    TT_END(&span, tt_engine("opencl"), tt_attr_int("grid", COUNT / GROUP),
           tt_attr_int("block", GROUP), tt_await((intptr_t)event));
    return event;
}

static cl_event download(cl_mem y, float *host)
{
    struct tt_span span = TT_BEGIN_COPY();
    cl_event event;

    check(clEnqueueReadBuffer(queue, y, CL_TRUE, 0, COUNT * sizeof *host, host, 0, NULL, &event));
    check(clSetEventCallback(event, CL_COMPLETE, report, NULL));
    TT_END(&span, tt_engine("opencl"), tt_attr_int("bytes", COUNT * sizeof *host),
           tt_attr("from", "opencl"), tt_attr("to", "cpu"), tt_await((intptr_t)event));
    return event;
}

static cl_mem allocate(float *host)
{
    cl_mem y = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, COUNT * sizeof *host, host, NULL);

    TT_ALLOC("opencl", y, COUNT * sizeof *host);
    return y;
}

/* No kernel starts until all are queued, so their times come well after their launches. */
static void run(long launches)
{
    static float host[COUNT];
    cl_event gate = clCreateUserEvent(context, NULL), events[launches + 1];
    cl_mem y = allocate(host);

    for (int i = 0; i < launches; i++)
        events[i] = launch(y, 100 * (i + 1), &gate);
    check(clSetUserEventStatus(gate, CL_COMPLETE));
    events[launches] = download(y, host);
    for (long i = 0; i <= launches; i++)
        sem_wait(&reported);
    for (long i = 0; i <= launches; i++)
        printf("%" PRIu64 "\n", device_ns(events[i]));
    TT_DUMP("y", tt_output(TT_F32, host, 0, NULL));
    TT_FREE("opencl", y);
    check(clReleaseMemObject(y));
}

/* Nothing ever opens this gate. */
static void stall(__attribute__((unused)) long unused)
{
    static float host[COUNT];
    cl_event gate = clCreateUserEvent(context, NULL);

    launch(allocate(host), 1, &gate);
}

static void build(long broken)
{
    check(clReleaseProgram(compile(broken ? "kernel void saxpy() { missing(); y; }" : source)));
}

int main(void)
{
    cl_platform_id platform;
    cl_int status;

    sem_init(&reported, 0, 0);
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    saxpy = clCreateKernel(compile(source), "saxpy", &status);
    check(status);
    return serve((const struct request[]){{"run", run}, {"stall", stall}, {"build", build}, {0}});
}
