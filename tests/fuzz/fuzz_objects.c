/* An input is a byte that picks a kind of C++ object, and then the process's answers to reads. */
#include "fuzz.h"

#include "target/objects.h"

#define ADDRESS 4096
#define MOST 64

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!size)
        return 0;
    input_start(bytes + 1, size - 1);
    g_autofree char *text = *bytes == 0   ? object_string(0, ADDRESS)
                            : *bytes == 2 ? object_class(0, ADDRESS)
                                          : NULL;
    g_autoptr(GArray) words = *bytes == 1   ? object_vector(0, ADDRESS, WORD, MOST)
                              : *bytes == 3 ? object_deque(0, ADDRESS, MOST)
                              : *bytes == 4 ? object_map_values(0, ADDRESS, MOST)
                                            : NULL;
    g_assert(!text || strlen(text) <= UINT8_MAX);
    g_assert(!words || words->len <= MOST);
    return 0;
}
