#include "session/reader.h"

#include "base/clock.h"
#include "context/stacks.h"
#include "decode/last_batches.h"
#include "decode/merger.h"
#include "decode/record.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#define TICK_MS 20
#define LONG_TICK_MS 100
#define STACK_BYTES_KEPT (128 << 20)
#define MAX_SAMPLER_WARNINGS 3

/* A BPF program that has seen `enabled` set, or has reserved a record, finishes within this
 * time. */
#define GRACE_MS 5

struct reader {
    struct ring_buffer *ring;
    int wakeups;
    volatile struct tt_control *control;
    struct catalog *catalog;
    struct delivery *delivery;
    struct timeline *timeline;
    struct merger *merger;
    struct last_batches *last_batches;
    struct python_stacks *stacks; /* NULL unless events have a Python context */
    struct programs *programs;
    struct sampler *sampler; /* or NULL */
    unsigned sampler_warnings;
    pid_t only_pid;
    uint64_t losses_reported;
    uint64_t flush_due_ns;
    uint64_t records_read;
    GAsyncQueue *inbox;
    GQueue pending;            /* messages that are later than the records read so far */
    _Atomic bool has_messages; /* in the inbox */
    _Atomic uint64_t work_ns, longest_span_ns;
    uint64_t finished_ns;
    int finishing;
};

static void report_losses(struct reader *reader, uint64_t counter, uint64_t time_ns)
{
    if (counter <= reader->losses_reported)
        return;
    timeline_report_loss(reader->timeline, reader->only_pid, time_ns,
                         counter - reader->losses_reported);
    reader->losses_reported = counter;
}

static void report_gap(struct reader *reader, const struct message *message)
{
    const struct place place = {.pid = message->pid};
    struct event *event = timeline_draft(reader->timeline, &place, message->since_ns);

    event->kind = KIND_GAP;
    event->runtime = message->source ? message->source->names->pdata[0] : "";
    event->name = message->source ? message->source->file->path : "not examined";
    if (*message->program)
        event_add_text(event, PROGRAM_KEY, message->program);
    event->timed = true;
    event->duration_ns = message->time_ns - message->since_ns;
    timeline_pass_on(reader->timeline, event);
}

static void report_found(struct sink *sink, const struct source *source)
{
    for (unsigned i = 0; sink->found && i < source->names->len; i++)
        sink->found(sink, source->names->pdata[i], source->version ? source->version : "",
                    source->file->path);
}

static void report_unsent(struct reader *reader, pid_t pid, struct unsent unsent, uint64_t time_ns)
{
    if (unsent.bridge)
        report_gap(reader, &(struct message){.time_ns = time_ns,
                                             .pid = pid,
                                             .since_ns = MIN(unsent.since_ns, time_ns),
                                             .source = unsent.bridge});
}

/* Pid 0 is every process, at the end of the trace. */
static void end_process(struct reader *reader, pid_t pid, uint64_t time_ns)
{
    const struct unsent unsent = merger_end_process(reader->merger, pid);
    const struct last_batch batch = last_batches_end_process(reader->last_batches, pid, time_ns);

    if (reader->sampler)
        sampler_remove(reader->sampler, pid);
    timeline_end_process(reader->timeline, pid, time_ns);
    if (pid)
        report_unsent(reader, pid, unsent, time_ns);
    if (batch.source)
        report_gap(reader, &(struct message){.time_ns = batch.until_ns,
                                             .pid = pid,
                                             .since_ns = batch.since_ns,
                                             .source = batch.source});
}

static void forget_file(struct reader *reader, struct code_file *file)
{
    for (unsigned i = 0; i < file->sources->len; i++) {
        const struct source *source = file->sources->pdata[i];
        merger_forget(reader->merger, source);
        last_batches_forget(reader->last_batches, source);
        timeline_abandon(reader->timeline, 0, source->id);
    }
    catalog_free_file(reader->catalog, file);
}

static void start_sampling(struct reader *reader, pid_t pid)
{
    g_autoptr(GError) error = NULL;

    if (reader->sampler && reader->sampler_warnings < MAX_SAMPLER_WARNINGS &&
        !sampler_add(reader->sampler, pid, &error) && error) {
        notice_once("warning: %s", error->message);
        reader->sampler_warnings++;
    }
}

/* Each window sends its stacks anew, so the old ones would only pile up. Beside samples they stay
 * valid, as the interpreter's probe stays on. */
static void start_window(struct reader *reader, const struct window *window)
{
    if (reader->stacks && !window->scale && !reader->delivery->selection->sample_hz) {
        python_stacks_free(reader->stacks);
        reader->stacks = python_stacks_new(reader->programs, STACK_BYTES_KEPT);
    }
    timeline_resume(reader->timeline, reader->only_pid, window);
}

static void collect_messages(struct reader *reader)
{
    reader->has_messages = false;
    for (struct message *message; (message = g_async_queue_try_pop(reader->inbox));)
        g_queue_push_tail(&reader->pending, message);
}

static void apply_messages_before(struct reader *reader, uint64_t time_ns)
{
    while (reader->pending.head &&
           ((struct message *)reader->pending.head->data)->time_ns < time_ns) {
        g_autofree struct message *message = g_queue_pop_head(&reader->pending);
        if (message->type == MESSAGE_FOUND)
            report_found(reader->delivery->sink, message->source);
        else if (message->type == MESSAGE_SCANNED)
            start_sampling(reader, message->pid);
        else if (message->type == MESSAGE_GAP)
            report_gap(reader, message);
        else if (message->type == MESSAGE_BRIDGED)
            merger_follow(reader->merger, message->pid, message->source, message->replaced,
                          message->time_ns);
        else if (message->type == MESSAGE_PAUSED)
            timeline_pause(reader->timeline, message->time_ns);
        else if (message->type == MESSAGE_WINDOW)
            start_window(reader, &message->window);
        else if (message->type == MESSAGE_FILE_UNUSED)
            forget_file(reader, message->file);
        else
            end_process(reader, message->pid, message->time_ns);
    }
}

static void dispatch(void *context, struct source *source, const struct envelope *envelope)
{
    struct reader *reader = context;

    if (envelope->type == RECORD_PACKET && source_is_header(source))
        last_batches_note(reader->last_batches, source, envelope);
    if (envelope->python_stack && reader->stacks)
        timeline_set_context(reader->timeline, python_stacks_find(reader->stacks, envelope));
    record_decode(reader->timeline, source, envelope);
    timeline_set_context(reader->timeline, NULL);
}

/* NULL if the record's file has been freed, as can happen before the end of a span. */
static struct source *source_of(const struct reader *reader, const struct envelope *envelope)
{
    static struct source kernel;

    if (envelope->type >= RECORD_THREAD_END)
        return envelope->type == RECORD_THREAD_END ? &kernel : NULL;
    struct source *source = catalog_source(reader->catalog, envelope->source);
    return source && source->runtime ? source : NULL;
}

static int read_record(void *context, void *bytes, size_t size)
{
    struct reader *reader = context;
    const struct envelope *envelope = bytes;

    g_assert(size >= sizeof *envelope + envelope->size);
    if (reader->has_messages) /* the record may be of a new window, or of a new bridge */
        collect_messages(reader);
    apply_messages_before(reader, envelope->time_ns);
    report_losses(reader, envelope->lost, envelope->time_ns);
    if (envelope->type == RECORD_SAMPLE)
        sampler_decode(reader->sampler, envelope);
    else if (envelope->type > RECORD_THREAD_END && reader->stacks)
        python_stacks_define(reader->stacks, envelope);
    struct source *source = source_of(reader, envelope);
    if (source)
        report_unsent(reader, (pid_t)envelope->pid, merger_add(reader->merger, source, envelope),
                      envelope->time_ns);
    /* Stop now and then to flush, since a busy target never lets the ring run empty. */
    return ++reader->records_read % 64 == 0 && monotonic_ns() > reader->flush_due_ns ? -EAGAIN : 0;
}

/* False if records remain. */
static bool drain(struct reader *reader)
{
    const uint64_t start_ns = monotonic_ns(), lost = reader->control->lost;

    collect_messages(reader);
    reader->flush_due_ns = start_ns + TICK_MS * NS_PER_MS;
    const bool emptied = ring_buffer__consume(reader->ring) >= 0;
    reader->control->records = reader->records_read;
    if (!emptied)
        return false;
    report_losses(reader, lost, start_ns);
    apply_messages_before(reader, start_ns - GRACE_MS * NS_PER_MS);
    if (reader->sampler)
        sampler_flush(reader->sampler, start_ns);
    timeline_watermark(reader->timeline, start_ns - GRACE_MS * NS_PER_MS);
    return true;
}

/* Each wake-up takes a core from a job that uses them all, so sleep long where possible. Windows
 * and --count act on what has been read, so they need the short tick, but beside samples a window
 * does not count the reader's work. */
static int sleep_ms(const struct reader *reader)
{
    const struct delivery *delivery = reader->delivery;
    const bool is_metered = delivery->selection->windowed && !delivery->selection->sample_hz;

    return delivery->sink->unhurried && !delivery->limit && !is_metered ? LONG_TICK_MS : TICK_MS;
}

void reader_run(struct reader *reader)
{
    struct sink *sink = reader->delivery->sink;
    struct epoll_event wakeup;

    for (;;) {
        const bool last = g_atomic_int_get(&reader->finishing), drained = drain(reader);
        const enum flow flow = sink->flush(sink);
        if (flow == FLOW_ENDED || delivery_is_complete(reader->delivery))
            return;
        if (flow == FLOW_FAILED && !last) { /* the rest is still read, to be counted as lost */
            reader->control->enabled = false;
            reader_finish(reader);
        }
        reader->work_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        reader->longest_span_ns = timeline_longest_span_ns(reader->timeline);
        if (last && drained)
            break;
        if (drained)
            epoll_wait(reader->wakeups, &wakeup, 1, sleep_ms(reader));
    }
    apply_messages_before(reader, UINT64_MAX);
    end_process(reader, 0, reader->finished_ns);
}

struct reader *reader_new(struct programs *programs, struct catalog *catalog,
                          struct pipeline *pipeline, struct sampler *sampler, pid_t only_pid,
                          GError **error)
{
    const int ring_fd = programs_map_fd(programs, "tt_events");
    struct reader *reader = g_new(struct reader, 1);

    *reader =
        (struct reader){.ring = ring_buffer__new(ring_fd, read_record, reader, NULL),
                        .wakeups = epoll_create1(EPOLL_CLOEXEC),
                        .control = programs_control(programs),
                        .catalog = catalog,
                        .delivery = &pipeline->delivery,
                        .timeline = timeline_new(pipeline->first, pipeline->delivery.selection),
                        .last_batches = last_batches_new(),
                        .programs = programs,
                        .sampler = sampler,
                        .only_pid = only_pid,
                        .inbox = g_async_queue_new_full(g_free)};
    reader->merger = merger_new(reader->timeline, dispatch, reader);
    if (pipeline->probed.filter.python)
        reader->stacks = python_stacks_new(programs, STACK_BYTES_KEPT);
    /* Edge-triggered, or any unread record would end the wait at once. */
    if (reader->ring && epoll_ctl(reader->wakeups, EPOLL_CTL_ADD, ring_fd,
                                  &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0)
        return reader;
    error_set(error, "cannot map the ring buffer: %s; try a smaller --buffer", g_strerror(errno));
    reader_free(reader);
    return NULL;
}

void reader_free(struct reader *reader)
{
    ring_buffer__free(reader->ring);
    close(reader->wakeups);
    merger_free(reader->merger);
    last_batches_free(reader->last_batches);
    timeline_free(reader->timeline);
    g_clear_pointer(&reader->stacks, python_stacks_free);
    collect_messages(reader);
    for (const GList *each = reader->pending.head; each; each = each->next)
        if (((struct message *)each->data)->file)
            catalog_free_file(reader->catalog, ((struct message *)each->data)->file);
    g_queue_clear_full(&reader->pending, g_free);
    g_async_queue_unref(reader->inbox);
    g_free(reader);
}

void reader_post(struct reader *reader, struct message message)
{
    if (!message.time_ns)
        message.time_ns = monotonic_ns();
    g_async_queue_push(reader->inbox, g_memdup2(&message, sizeof message));
    reader->has_messages = true;
}

void reader_finish(struct reader *reader)
{
    g_usleep(GRACE_MS * G_TIME_SPAN_MILLISECOND);
    reader->finished_ns = monotonic_ns();
    g_atomic_int_set(&reader->finishing, true);
}

uint64_t reader_work_ns(const struct reader *reader)
{
    return reader->work_ns;
}

uint64_t reader_longest_span_ns(const struct reader *reader)
{
    return reader->longest_span_ns;
}
