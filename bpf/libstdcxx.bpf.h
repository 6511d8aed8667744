/* How libstdc++'s containers begin, in the ABI of C++11. */
#pragma once

#include <stdint.h>

struct std_vector {
    uint64_t begin, end;
};

struct std_string {
    uint64_t text, size;
    union {
        uint64_t capacity;
        char inline_text[16]; /* where `text` points if it is short */
    };
};
