/* Tells whether a frame is the next of its capture. A checksum covers only a frame's own bytes, so
 * it passes one that is repeated, out of order or from another capture. */
#pragma once

#include "base/protobuf.h"

enum frame_place {
    PLACE_NEXT,
    PLACE_AHEAD,  /* some before it are missing */
    PLACE_BEHIND, /* it has been read, or counted as lost */
    PLACE_FOREIGN,
    PLACE_OTHER_START, /* the first frame of another capture */
};

struct frame_order {
    uint64_t wall_ns;    /* of the origin */
    uint64_t capture_id; /* 0 if the frames have no id and no numbers */
    uint64_t next_number;
    bool counted; /* a frame that lacks `events_before` has no events before it */
};

/* `counted` is true for captures that tensortrace wrote. Other writers may leave `events_before`
 * out. */
void frame_order_init(struct frame_order *order, struct pb_input first, uint64_t wall_ns,
                      bool counted);

/* Call it for each later frame, with the number of events shown or lost so far. */
enum frame_place frame_order_place(struct frame_order *order, struct pb_input frame,
                                   uint64_t events);
