/* What the loader tells the program of the header's probes, as a cookie's `function`. */
#pragma once

enum packet_origin {
    PACKET_PLAIN,
    PACKET_SWEPT, /* of a bridge that sweeps up its threads' batches: see merger.h */
};
