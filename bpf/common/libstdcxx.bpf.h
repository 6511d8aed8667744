/* Reads libstdc++'s containers. */
#pragma once

#include "common/common.bpf.h"

struct std_vector {
    uint64_t begin, end;
};

/* A std::string has one of two layouts, which a library chooses with _GLIBCXX_USE_CXX11_ABI. In
 * C++11's, it is a pointer to the text, the size, and then the capacity or a short text itself. In
 * the old one it is the pointer alone, and the size and capacity lie before the text. */
#define STRING_BYTES(old_abi) ((old_abi) ? 8 : 32)
#define OLD_STRING_HEADER 24
#define SHORT_STRING_CAPACITY 15
#define MAX_STRING_CAPACITY (1 << 24)

struct std_string {
    uint64_t text, size, capacity;
};

/* False, with a size of 0, if what lies at the address cannot be a string of that ABI. */
static __always_inline bool read_string(struct std_string *string, uint64_t address, bool old_abi)
{
    bool valid;

    if (old_abi) {
        string->text = read_u64(address);
        valid = read_target(&string->size, sizeof string->size + sizeof string->capacity,
                            string->text - OLD_STRING_HEADER);
    } else {
        valid = read_target(string, sizeof *string, address);
        if (string->text == address + offsetof(struct std_string, capacity))
            string->capacity = SHORT_STRING_CAPACITY;
        valid &= string->capacity >= SHORT_STRING_CAPACITY;
    }
    if (valid && string->size <= string->capacity && string->capacity < MAX_STRING_CAPACITY)
        return true;
    string->size = 0;
    return false;
}

/* The same for a library whose ABI is unknown. */
static __always_inline bool read_any_string(struct std_string *string, uint64_t address)
{
    return read_string(string, address, false) || read_string(string, address, true);
}
