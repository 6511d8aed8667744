#include "runtimes/probes/packet.h"

#include "runtimes/probes/wire.h"

/* An announced span is sent before its final start time is known, so only the serial names it. */
static uint64_t token_of(const struct tt_wire_record *head)
{
    return head->flags & TT_WIRE_ANNOUNCED ? head->serial : head->start_ns;
}

static void receive_alone(const struct wire_record *record, const struct place *place,
                          struct timeline *timeline)
{
    struct event *event = timeline_draft(timeline, place, record->head.start_ns);
    struct tt_step step;

    if (wire_decode(record, event, &step))
        timeline_emit_step(timeline, event, place->stack, &step);
    else
        timeline_emit(timeline, event, place->stack);
}

static void receive_event(const struct wire_record *record, const struct place *place, bool deliver,
                          struct timeline *timeline)
{
    const struct tt_wire_record *head = &record->head;
    uint64_t token;
    struct event *span = timeline_find(timeline, place, &token);
    const bool known = span && token == token_of(head) && wire_is_timed(head);

    if (head->flags & TT_WIRE_OPEN) {
        const enum span_promise promise =
            head->flags & TT_WIRE_ANNOUNCED ? SPAN_AWAITED : SPAN_GLIMPSED;
        if (!known)
            wire_decode(record,
                        timeline_open(timeline, place, token_of(head), promise, head->start_ns),
                        NULL);
    } else if (known) {
        wire_decode(record, span, NULL);
        timeline_close(timeline, place, deliver);
    } else {
        timeline_truncate(timeline, place);
        if (deliver)
            receive_alone(record, place, timeline);
    }
}

static void receive_device_time(const struct wire_record *record, const struct place *place,
                                struct timeline *timeline)
{
    struct event *fields = timeline_draft(timeline, place, 0);

    wire_decode(record, fields, NULL);
    timeline_device_time(timeline,
                         &(struct device_time){.pid = place->pid,
                                               .launch_id = event_int(fields, "launch_id", 0),
                                               .start_ns = record->head.start_ns,
                                               .duration_ns = record->head.duration_ns,
                                               .sent_ns = record->envelope->time_ns});
}

void packet_receive(const struct envelope *envelope, const void *packet, struct timeline *timeline)
{
    struct wire_record record = {
        .envelope = envelope, .packet = packet, .parcels = timeline_parcels(timeline)};
    const struct tt_wire_record *head = &record.head;

    for (; wire_read_head(&record); record.offset += head->size) {
        const struct place place = {envelope->pid, envelope->tid, envelope->packet.address,
                                    head->level};
        if (head->kind == TT_WIRE_DEVICE_TIME)
            receive_device_time(&record, &place, timeline);
        /* A later header may send kinds that this version does not know. */
        else if (head->kind < KIND_FINDING && kind_names(head->kind))
            receive_event(&record, &place, record.offset >= envelope->packet.first_event, timeline);
    }
}
