/* Names the layers on a stack by a path, such as Model.blocks.0.attention. The outermost has the
 * name of its class. Each of the others is looked up among the children of those around it, in the
 * memory of the running process. */
#pragma once

#include "context/objects.h"

#include <sys/types.h>

/* How long a layer's children are trusted. A layer may be freed, and another get its address. */
#define LAYERS_FRESH_NS UINT64_C(1000000000)

struct layer {
    uint64_t address;
    char class_name[PYTHON_CLASS_BYTES];
};

struct layer_stack {
    pid_t pid;
    uint64_t epoch;
    struct python_layout layout;
    GArray *layers; /* outermost first */
};

/* `children` is the attribute in which a layer keeps a dict of them. */
struct layer_names *layer_names_new(const char *children);
void layer_names_free(struct layer_names *names);

/* The caller frees the path. False if a layer was not found, and has the name of its class. */
bool layer_names_find(struct layer_names *names, const struct layer_stack *stack, uint64_t now_ns,
                      char **path);
