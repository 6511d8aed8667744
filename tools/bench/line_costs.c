/* Formats one verbose line, by the tracer's code and by fprintf, into /dev/null. */
#include "timed_loop.h"

#include "output/verbose.h"

#include <inttypes.h>

static struct event *event;
static struct stream *stream;
static FILE *file;

static void add_matrix(enum tensor_role role, int64_t rows, int64_t columns)
{
    struct tensor *tensor = event_add_tensor(event, role, "f32");

    tensor->rank = 2;
    tensor->shape[0] = rows;
    tensor->shape[1] = columns;
}

static void make_event(void)
{
    event = event_new();
    event->pid = event->tid = 42117;
    event->runtime = "torch";
    event->engine = "cpu";
    event->name = "aten::mm";
    event->kind = TT_KIND_EXEC;
    event->components = TT_MATMUL;
    event->timed = true;
    event->duration_ns = 1932417;
    add_matrix(TENSOR_IN, 64, 768);
    add_matrix(TENSOR_OUT, 64, 3072);
}

static void append_line(void)
{
    verbose_append_event(stream->buffer, event, &(struct line_style){0});
    stream_appended(stream);
}

static void print_line(FILE *out)
{
    const struct tensor *x = &event->tensors[0], *y = &event->tensors[1];

    fprintf(out,
            "tensortrace,%u,%u,%u,%s,exec,%s,%s,%s,in:%s:%" PRId64 "x%" PRId64 " out:%s:%" PRId64
            "x%" PRId64 ",,%.6f\n",
            event->pid, event->tid, event->depth, event->runtime, event->engine,
            component_name(event->components), event->name, x->dtype, x->shape[0], x->shape[1],
            y->dtype, y->shape[0], y->shape[1], (double)event->duration_ns / 1e6);
}

TIMED_LOOP(ours, append_line())
TIMED_LOOP(peer, print_line(file))

int main(void)
{
    make_event();
    stream = stream_open("/dev/null", NULL);
    file = fopen("/dev/null", "w");
    if (!stream || !file)
        return EXIT_FAILURE;
    setlinebuf(stdout);
    append_line();
    fputs(stream->buffer->str, stdout);
    print_line(stdout);
    return serve((const struct request[]){{"ours", ours}, {"peer", peer}, {0}});
}
