/* What the loader tells probes.bpf.c about a site, in the cookie's `function`. */
#pragma once

enum packet_origin {
    PACKET_PLAIN,
    PACKET_SWEPT, /* from a bridge that regularly sends all its threads' batches */
};
