#include "runtimes/probes/packet.h"

#include <string.h>

/* The bytes of a record or field that are still to be read. */
struct cursor {
    const char *next, *end;
};

static bool take(struct cursor *cursor, void *bytes, size_t size)
{
    if ((size_t)(cursor->end - cursor->next) < size)
        return false;
    memcpy(bytes, cursor->next, size);
    cursor->next += size;
    return true;
}

static const char *take_text(struct cursor *cursor, struct event *event)
{
    const char *text = cursor->next, *nul = memchr(text, 0, cursor->end - text);

    if (!nul)
        return NULL;
    cursor->next = nul + 1;
    return event_keep(event, text, nul - text);
}

static bool decode_tensor(struct cursor body, const struct tt_wire_field *field,
                          struct event *event)
{
    const bool shaped = field->rank != TT_WIRE_NO_SHAPE;
    const size_t bytes = shaped ? field->rank * sizeof(int64_t) : 0;
    int64_t shape[TT_MAX_RANK], strides[TT_MAX_RANK];
    const char *device;
    uint64_t data;

    if (bytes > sizeof shape || !take(&body, &data, sizeof data) || !take(&body, shape, bytes) ||
        !take(&body, strides, field->strided ? bytes : 0) || !(device = take_text(&body, event)))
        return false;

    struct tensor *tensor = event_add_tensor(
        event, field->tag == TT_WIRE_INPUT ? TENSOR_IN : TENSOR_OUT, dtype_name(field->dtype));
    if (shaped)
        tensor->rank = field->rank;
    memcpy(tensor->shape, shape, bytes);
    if (field->strided)
        tensor_set_strides(tensor, strides);
    if (*device) {
        tensor->device = device;
        event->engine = event_keep(event, device, strcspn(device, ":"));
    }
    return true;
}

static bool decode_attribute(struct cursor body, uint8_t tag, struct event *event)
{
    union {
        int64_t integer;
        double real;
    } number;
    const char *key, *text;

    if (!take(&body, &number, tag == TT_WIRE_TEXT ? 0 : sizeof number) ||
        !(key = take_text(&body, event)))
        return false;
    if (tag == TT_WIRE_INT)
        return event_add_int(event, key, number.integer);
    if (tag == TT_WIRE_FLOAT)
        return event_add_float(event, key, number.real);
    return (text = take_text(&body, event)) && event_add_text(event, key, text);
}

static bool decode_fields(struct cursor fields, struct event *event)
{
    struct tt_wire_field field;

    while (take(&fields, &field, sizeof field)) {
        if (field.size < sizeof field ||
            field.size - sizeof field > (size_t)(fields.end - fields.next))
            return false;
        const struct cursor body = {fields.next, fields.next + field.size - sizeof field};
        fields.next = body.end;
        if (field.tag == TT_WIRE_INPUT || field.tag == TT_WIRE_OUTPUT) {
            if (!decode_tensor(body, &field, event))
                return false;
        } else if (field.tag >= TT_WIRE_TEXT && field.tag <= TT_WIRE_FLOAT) {
            if (!decode_attribute(body, field.tag, event))
                return false;
        }
    }
    return true;
}

static void decode_record(const struct tt_wire_record *record, struct cursor body,
                          struct event *event)
{
    const char *start = body.next;
    const char *runtime = take_text(&body, event), *name = take_text(&body, event);
    const bool is_message = record->kind < TT_KIND_EXEC;

    event->kind = record->kind;
    event->components = record->components;
    event->time_ns = record->start_ns;
    event->duration_ns = record->duration_ns;
    event->timed = !is_message;
    event->status = record->flags & TT_WIRE_FAILED ? STATUS_FAILED : STATUS_OK;
    event->runtime = runtime ? runtime : "";
    event->name = name ? name : "";
    event->engine = is_message ? "" : "cpu";
    if (record->kind == TT_KIND_CREATE)
        event->cache_state = record->detail;
    else if (record->kind == TT_KIND_DEBUGINFO)
        event->debug_level = record->detail;
    body.next = start + MIN((body.next - start + 7) & ~7, body.end - start);
    event->cut = !name || !decode_fields(body, event) || record->flags & TT_WIRE_CUT;
}

/* An announced span is sent before its final start time is known, so only the serial names it. */
static uint64_t token_of(const struct tt_wire_record *record)
{
    return record->flags & TT_WIRE_ANNOUNCED ? record->serial : record->start_ns;
}

static void receive_record(const struct tt_wire_record *record, struct cursor body,
                           const struct place *place, bool deliver, struct timeline *timeline)
{
    uint64_t token;
    struct event *span = timeline_find(timeline, place, &token);
    const bool known = span && token == token_of(record) && record->kind >= TT_KIND_EXEC;

    if (record->flags & TT_WIRE_OPEN) {
        const enum span_promise promise =
            record->flags & TT_WIRE_ANNOUNCED ? SPAN_AWAITED : SPAN_GLIMPSED;
        if (!known)
            decode_record(
                record, body,
                timeline_open(timeline, place, token_of(record), promise, record->start_ns));
    } else if (known) {
        decode_record(record, body, span);
        timeline_close(timeline, place, deliver);
    } else {
        timeline_truncate(timeline, place);
        if (deliver) {
            struct event *event = timeline_draft(timeline, place, record->start_ns);
            decode_record(record, body, event);
            timeline_emit(timeline, event, place->stack);
        }
    }
}

void packet_receive(const struct envelope *envelope, const void *packet, struct timeline *timeline)
{
    struct cursor records = {packet, (const char *)packet + envelope->size};
    struct place place = {envelope->pid, envelope->tid, envelope->packet.address, 0};
    struct tt_wire_record record;

    for (uint64_t offset = 0; take(&records, &record, sizeof record); offset += record.size) {
        if (record.size < sizeof record || record.size > envelope->size - offset)
            return;
        const struct cursor body = {records.next, records.next + record.size - sizeof record};
        records.next = body.end;
        place.level = record.level;
        /* A later header may send kinds that this version does not know. */
        if (record.kind < KIND_FINDING && kind_names(record.kind))
            receive_record(&record, body, &place, offset >= envelope->packet.first_event, timeline);
    }
}
