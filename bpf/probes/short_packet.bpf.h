/* A fast path for the usual packet: one plain event after the spans that enclose it. The packet is
 * copied to the ring in one read, and filtered there. */
#pragma once

#include "common/ring.bpf.h"
#include "probes/time_namespace.bpf.h"

#define PLAIN_FLAGS (TT_WIRE_FAILED | TT_WIRE_CUT | TT_WIRE_ANNOUNCED | TT_WIRE_MOMENT)

/* `room` must be a constant. */
static __always_inline bool send_in_room(const struct hit *hit, uint64_t packet, uint64_t size,
                                         uint64_t first_event, const uint32_t room)
{
    const uint64_t filled = ring_fill();
    const struct tt_wire_record *event;

    barrier_var(size);
    barrier_var(first_event);
    if (size > room || first_event > room - sizeof *event || filled > hit->control->crowded_bytes)
        return false;
    struct envelope *envelope = bpf_ringbuf_reserve(&tt_events, sizeof *envelope + room, 0);
    if (!envelope)
        return false;

    const uint64_t wake = wake_flag(hit, filled, sizeof *envelope + room);
    event = (const void *)((const char *)(envelope + 1) + first_event);
    /* The packet was just written, so it is resident, and the read that cannot sleep is faster. */
    if (bpf_probe_read_user(envelope + 1, size, (const void *)packet) ||
        first_event + sizeof *event > size || first_event + event->size != size ||
        event->flags & ~PLAIN_FLAGS ||
        !filter_accepts(&hit->control->filter, event->kind, event->components, event->detail,
                        event->duration_ns)) {
        bpf_ringbuf_discard(envelope, wake);
        return false;
    }
    *envelope = envelope_for(hit, RECORD_PACKET, size);
    envelope->packet.clock_offset_ns = clock_offset_ns();
    envelope->time_ns = event->start_ns + event->duration_ns - envelope->packet.clock_offset_ns;
    envelope->python_stack = hit->python_stack;
    envelope->packet.address = packet;
    envelope->packet.first_event = first_event;
    bpf_ringbuf_submit(envelope, wake);
    return true;
}

/* False if the general path must handle the packet. Not used under --min-time, where most packets
 * would take up room in the ring only to be discarded. */
static __always_inline bool send_short_packet(const struct hit *hit, uint64_t packet, uint64_t size,
                                              uint64_t first_event)
{
    if (hit->control->filter.min_ns || first_event >= size)
        return false;
    return size <= 192   ? send_in_room(hit, packet, size, first_event, 192)
           : size <= 384 ? send_in_room(hit, packet, size, first_event, 384)
                         : size <= 768 && send_in_room(hit, packet, size, first_event, 768);
}
