#include "target/objects.h"

#include <string.h>
#include <sys/uio.h>

#define MAX_TEXT 255
#define SHORT_STRING_CAPACITY 15
#define DEQUE_BLOCK_BYTES 512

size_t object_read_some(pid_t pid, uint64_t address, void *bytes, size_t size)
{
    const ssize_t done = process_vm_readv(pid, &(struct iovec){bytes, size}, 1,
                                          &(struct iovec){(void *)address, size}, 1, 0);

    return MAX(done, 0);
}

bool object_read(pid_t pid, uint64_t address, void *bytes, size_t size)
{
    return !size || object_read_some(pid, address, bytes, size) == size;
}

uint64_t object_word(pid_t pid, uint64_t address)
{
    uint64_t word;

    return object_read(pid, address, &word, sizeof word) ? word : 0;
}

static char *read_text(pid_t pid, uint64_t address, uint64_t size, uint64_t capacity)
{
    char text[MAX_TEXT + 1];

    if (size > MIN(capacity, MAX_TEXT) || !object_read(pid, address, text, size + 1))
        return NULL;
    return strnlen(text, size + 1) == size ? g_strdup(text) : NULL;
}

char *object_string(pid_t pid, uint64_t address)
{
    struct {
        uint64_t text, size, capacity; /* a short text lies in place of the capacity */
    } string;
    struct {
        uint64_t size, capacity, references;
    } old; /* before C++11, this lay ahead of the text */

    if (!object_read(pid, address, &string, sizeof string))
        return NULL;
    char *text =
        read_text(pid, string.text, string.size,
                  string.text == address + 2 * WORD ? SHORT_STRING_CAPACITY : string.capacity);
    if (text || !object_read(pid, string.text - sizeof old, &old, sizeof old))
        return text;
    return read_text(pid, string.text, old.size, old.capacity);
}

GArray *object_vector(pid_t pid, uint64_t address, size_t element_size, size_t most)
{
    struct {
        uint64_t begin, end, limit;
    } vector;

    if (!object_read(pid, address, &vector, sizeof vector) || vector.end < vector.begin ||
        vector.limit < vector.end || (vector.end - vector.begin) % element_size ||
        (vector.limit - vector.begin) % element_size ||
        (vector.end - vector.begin) / element_size > most)
        return NULL;
    g_autoptr(GArray) elements = g_array_new(false, false, element_size);
    g_array_set_size(elements, (vector.end - vector.begin) / element_size);
    return object_read(pid, vector.begin, elements->data, vector.end - vector.begin)
               ? g_steal_pointer(&elements)
               : NULL;
}

/* A type_info is {its own vtable, name}, and a pointer to it lies before a vtable's functions. */
char *object_class(pid_t pid, uint64_t address)
{
    const uint64_t vtable = object_word(pid, address);
    const uint64_t type = vtable ? object_word(pid, vtable - WORD) : 0;
    const uint64_t name = type ? object_word(pid, type + WORD) : 0;
    char text[MAX_TEXT];
    const size_t size = name ? object_read_some(pid, name, text, sizeof text) : 0;

    return size && memchr(text, 0, size) ? g_strdup(text) : NULL;
}

bool object_is(pid_t pid, uint64_t address, const char *class_name)
{
    g_autofree char *name = object_class(pid, address);

    return g_strcmp0(name, class_name) == 0;
}

struct deque_place {
    uint64_t at, block, block_end, node; /* the node points to the block */
};

static bool is_place(pid_t pid, const struct deque_place *place)
{
    return place->block && place->block_end - place->block == DEQUE_BLOCK_BYTES &&
           place->at - place->block < DEQUE_BLOCK_BYTES &&
           object_word(pid, place->node) == place->block;
}

GArray *object_deque(pid_t pid, uint64_t address, size_t most)
{
    g_autoptr(GArray) words = g_array_new(false, false, WORD);
    struct {
        uint64_t nodes, node_count;
        struct deque_place next, end;
    } deque;

    if (!object_read(pid, address, &deque, sizeof deque) || !is_place(pid, &deque.next) ||
        !is_place(pid, &deque.end))
        return NULL;
    while (deque.next.at != deque.end.at) {
        const uint64_t word = object_word(pid, deque.next.at);
        if (words->len == most)
            return NULL;
        g_array_append_val(words, word);
        if ((deque.next.at += WORD) == deque.next.block + DEQUE_BLOCK_BYTES)
            deque.next.at = deque.next.block = object_word(pid, deque.next.node += WORD);
    }
    return g_steal_pointer(&words);
}

/* The header's parent is the root of the tree, and the root's parent is the header. */
GArray *object_map_values(pid_t pid, uint64_t address, size_t most)
{
    struct {
        uint64_t colour, parent, children[2];
    } node;

    if (!object_read(pid, address, &node, sizeof node) ||
        object_word(pid, node.parent + WORD) != address)
        return NULL;
    GArray *found = g_array_new(false, false, WORD);
    g_array_append_val(found, node.parent);
    for (unsigned i = 0; i < found->len; i++) {
        const bool is_read =
            object_read(pid, g_array_index(found, uint64_t, i), &node, sizeof node);
        g_array_index(found, uint64_t, i) += sizeof node;
        for (unsigned side = 0; is_read && side < 2; side++)
            if (node.children[side] && found->len < most)
                g_array_append_val(found, node.children[side]);
    }
    return found;
}
