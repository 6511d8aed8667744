/* Learns where a constructor or a setter stores its arguments, by following it over stand-in
 * objects. That serves for the fields that have no accessor. */
#pragma once

#include "runtimes/onednn/library.h"

#define TRIAL_BYTES 1024
#define TRIAL_ARGUMENTS 12

/* Stand-ins for arguments. A word of NUMBERED holds its own address, and GIVEN starts as zeros.
 * MADE is the first block that the function allocates. */
#define NUMBERED (FAKE_DESCRIPTOR + (UINT64_C(16) << 20))
#define GIVEN (FAKE_DESCRIPTOR + (UINT64_C(17) << 20))
#define MADE (FAKE_DESCRIPTOR + (UINT64_C(18) << 20))

struct trial {
    uint64_t arguments[TRIAL_ARGUMENTS];
    bool gives_status; /* so only a path that returns 0 counts */
    uint32_t marker;   /* optional: likewise, only one that has stored this */
    bool skips_setup;  /* after the allocation, a call of anything but its constructor gives 0 */

    uint8_t given[TRIAL_BYTES], made[TRIAL_BYTES]; /* at the return, with 0 for unknown bytes */
    uint64_t made_size;
    uint64_t map_header; /* of a std::map that MADE was put into as a node, or 0 */
    uint64_t text;       /* the last address in the file that was a call's second argument */
};

bool trial_run(const struct library *library, uint64_t function, struct trial *trial);

/* The offset of the nth aligned field of `size` bytes, 4 or 8, that has this value; or -1. */
int trial_find(const uint8_t bytes[TRIAL_BYTES], uint64_t value, size_t size, int nth);
