/* Reads the strings and dicts of a running Python. It may be hostile, or change them meanwhile, so
 * every read is bounded, and what does not look right is left out. */
#pragma once

#include "decode/python_text.h"

#include <glib.h>
#include <sys/types.h>

#define MAX_DICT_ITEMS 16384

struct python_memory {
    const struct python_layout *layout;
    bool (*read)(struct python_memory *memory, uint64_t address, void *bytes, size_t size);
};

/* That of a running process. If the tracer has no rights to read it, a notice says so once. */
struct process_memory {
    struct python_memory memory;
    pid_t pid;
};

struct process_memory process_memory(pid_t pid, const struct python_layout *layout);

struct dict_item {
    uint64_t key, value; /* addresses */
};

/* These fail unless a str is there. */
bool python_find_text(struct python_memory *memory, uint64_t object, struct python_text *text);
char *python_read_text(struct python_memory *memory, uint64_t object);

/* An array of struct dict_item, in order; empty if no dict is there. */
GArray *python_read_dict(struct python_memory *memory, uint64_t dict);

/* The value under this name in an object's __dict__, or 0. `key` keeps the address of the name's
 * str, which other objects will probably share; start it at 0. */
uint64_t python_read_attribute(struct python_memory *memory, uint64_t object, const char *name,
                               uint64_t *key);
