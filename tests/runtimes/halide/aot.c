/* Built against HalideRuntime.h. Runs the pipelines that pipelines.py compiles. */
#include "serve.h"

#include <HalideRuntime.h>
#include <pthread.h>

#define WIDTH 8

typedef int pipeline(halide_buffer_t *out);
pipeline mixed, types, threads, forked, lanes, failing, wordy;
int plain(float, halide_buffer_t *image, int, int, int, int, int, int, float, float, float, float,
          float, float, float, float, halide_buffer_t *out);

static float pixels[1 << 20];

static void run(pipeline *function, long rows)
{
    halide_dimension_t shape[] = {{0, WIDTH, 1, 0}, {0, rows, WIDTH, 0}};

    function(&(halide_buffer_t){.host = (uint8_t *)pixels,
                                .type = {halide_type_float, 32, 1},
                                .dimensions = 2,
                                .dim = shape});
}

#define RUNNER(name) \
    static void run_##name(long rows) \
    { \
        run(name, rows); \
    }
RUNNER(mixed)
RUNNER(types)
RUNNER(threads)
RUNNER(forked)
RUNNER(lanes)
RUNNER(failing)
RUNNER(wordy)

enum fault { NONE, NO_BUFFER, WRONG_TYPE, QUERY, HUGE_RANK };

static void run_plain(long fault)
{
    static uint8_t bytes[3][200][320];
    halide_dimension_t in[] = {{0, 300, 1, 0}, {0, 200, 320, 0}, {0, 3, 200 * 320, 0}};
    halide_dimension_t out[] = {{0, 300, 1, 0}, {0, 200, 300, 0}};
    halide_buffer_t image = {.host = fault == QUERY ? NULL : **bytes,
                             .type = {halide_type_uint, fault == WRONG_TYPE ? 16 : 8, 1},
                             .dimensions = fault == HUGE_RANK ? 1000 : 3,
                             .dim = in};
    halide_buffer_t result = {
        .host = (uint8_t *)pixels, .type = {halide_type_float, 32, 1}, .dimensions = 2, .dim = out};

    bytes[0][0][1] = 7;
    printf("%d\n", plain(1, fault == NO_BUFFER ? NULL : &image, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                         1, 1, &result));
}

static void print_line(void *context, const char *line)
{
    (void)context;
    fputs(line, stdout);
}

static int32_t ignore_event(void *context, const struct halide_trace_event_t *event)
{
    (void)context;
    return 1000 + event->event;
}

static void use_own_handler(long unused)
{
    (void)unused;
    halide_set_custom_trace(ignore_event);
}

static void ignore_errors(long unused)
{
    (void)unused;
    halide_set_error_handler(print_line);
}

struct loop {
    halide_task_t body;
    int first, count;
    uint8_t *closure;
};

static void *run_loop(void *argument)
{
    const struct loop *loop = argument;

    for (int i = loop->first; i < loop->first + loop->count; i++)
        halide_do_task(NULL, loop->body, i, loop->closure);
    return NULL;
}

static int hand_over(void *context, halide_task_t body, int first, int count, uint8_t *closure)
{
    struct loop loop = {body, first, count, closure};
    pthread_t worker;

    (void)context;
    pthread_create(&worker, NULL, run_loop, &loop);
    return pthread_join(worker, NULL);
}

/* The pipeline's own thread then runs no task, and so sends nothing meanwhile. */
static void use_own_workers(long unused)
{
    (void)unused;
    halide_set_custom_do_par_for(hand_over);
}

int main(void)
{
    halide_set_custom_print(print_line);
    halide_set_num_threads(4);
    return serve((const struct request[]){{"mixed", run_mixed},
                                          {"types", run_types},
                                          {"threads", run_threads},
                                          {"forked", run_forked},
                                          {"lanes", run_lanes},
                                          {"failing", run_failing},
                                          {"wordy", run_wordy},
                                          {"plain", run_plain},
                                          {"own_handler", use_own_handler},
                                          {"own_workers", use_own_workers},
                                          {"ignore_errors", ignore_errors},
                                          {0}});
}
