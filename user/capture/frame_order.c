#include "capture/frame_order.h"

#include "capture/schema.h"

struct label {
    uint64_t capture_id, number, events_before, wall_ns;
    bool has_origin, has_count;
};

static struct label label_of(struct pb_input frame)
{
    struct label label = {0};

    for (struct pb_field field, part; pb_take_field(&frame, &field);) {
        if (field.id == FRAME_CAPTURE_ID) {
            label.capture_id = field.number;
        } else if (field.id == FRAME_NUMBER) {
            label.number = field.number;
        } else if (field.id == FRAME_EVENTS_BEFORE) {
            label.events_before = field.number;
            label.has_count = true;
        } else if (field.id == FRAME_ORIGIN) {
            label.has_origin = true;
            while (pb_take_field(&field.body, &part))
                label.wall_ns = part.id == ORIGIN_WALL_NS ? part.number : label.wall_ns;
        }
    }
    return label;
}

void frame_order_init(struct frame_order *order, struct pb_input first, uint64_t wall_ns,
                      bool counted)
{
    *order = (struct frame_order){wall_ns, label_of(first).capture_id, 1, counted};
}

static enum frame_place compare(uint64_t stated, uint64_t expected)
{
    return stated < expected ? PLACE_BEHIND : stated > expected ? PLACE_AHEAD : PLACE_NEXT;
}

enum frame_place frame_order_place(struct frame_order *order, struct pb_input frame,
                                   uint64_t events)
{
    const struct label label = label_of(frame);

    if (label.has_origin && order->counted)
        return label.wall_ns == order->wall_ns ? PLACE_BEHIND : PLACE_OTHER_START;
    if (label.capture_id != order->capture_id && (order->capture_id || order->counted))
        return PLACE_FOREIGN;
    if (!order->capture_id)
        return label.has_count || order->counted ? compare(label.events_before, events)
                                                 : PLACE_NEXT;

    const enum frame_place place = compare(label.number, order->next_number);
    if (place != PLACE_BEHIND)
        order->next_number = label.number + 1;
    return place;
}
