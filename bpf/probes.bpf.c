/* The `records` probe of tensortrace.h: copies a packet into the ring if any event in it is
 * selected. The loader filters the rest of a batch. */
#include "ring.bpf.h"

#define MAX_RECORDS (TT_WIRE_MAX_PACKET / sizeof(struct tt_wire_record))

struct walk {
    const struct tt_filter *filter;
    uint64_t since_ns;
    uint64_t packet, size;
    uint64_t next, found; /* offsets */
    uint64_t selected, enough;
    uint64_t awaited;
};

static long visit_record(uint32_t index __attribute__((unused)), struct walk *walk)
{
    struct tt_wire_record record;
    const uint64_t offset = walk->next;

    if (offset >= walk->size || !read_target(&record, sizeof record, walk->packet + offset) ||
        record.size < sizeof record)
        return 1;
    walk->next += record.size;
    if (record.flags & TT_WIRE_OPEN)
        return 0;
    if (record.flags & TT_WIRE_BATCHED && record.start_ns + record.duration_ns < walk->since_ns)
        return 0;
    walk->awaited |= record.flags & TT_WIRE_ANNOUNCED;
    if (!filter_accepts(walk->filter, record.kind, record.components, record.detail,
                        record.duration_ns))
        return 0;
    walk->found = offset;
    walk->selected++;
    return walk->selected >= walk->enough;
}

PROBE int tt_probes(struct pt_regs *regs)
{
    struct record record;
    struct hit hit;

    if (!hit_init(&hit, regs) || ARG2(regs) > TT_WIRE_MAX_PACKET)
        return 0;
    struct walk walk = {.filter = &hit.control->filter,
                        .since_ns = hit.who.since_ns,
                        .packet = ARG1(regs),
                        .size = ARG2(regs),
                        .next = ARG3(regs),
                        .found = ARG2(regs),
                        .enough = 1};
    const bool announcement = walk.next == walk.size;

    bpf_loop(MAX_RECORDS, visit_record, &walk, 0);
    if (!walk.selected && !walk.awaited && !announcement)
        return 0;

    struct envelope envelope = envelope_for(&hit, RECORD_PACKET, walk.size);
    envelope.packet.address = walk.packet;
    envelope.packet.first_event = walk.found;
    if (record_reserve(&record, &hit, &envelope, walk.awaited)) {
        record_copy(&record, 0, walk.packet, walk.size, TT_WIRE_MAX_PACKET);
        record_submit(&record, &hit);
        return 0;
    }
    walk.enough = MAX_RECORDS;
    bpf_loop(MAX_RECORDS, visit_record, &walk, 0);
    count_lost(&hit, walk.selected);
    return 0;
}
