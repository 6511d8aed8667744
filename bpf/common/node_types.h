/* For runtimes whose nodes name their types with text. BPF needs a node's components to filter it,
 * and looks them up in a table that decode/node_types.h fills. */
#pragma once

#include "common/shared.h"

#define NODE_TYPE_WORDS 8

/* A node's type, padded with zeros. */
union node_type {
    char text[NODE_TYPE_WORDS * sizeof(uint64_t)];
    uint64_t words[NODE_TYPE_WORDS];
};

/* An open-addressed table from the hash of a node's type to its components. */
#define NODE_FAMILY_SLOTS 4096
#define NODE_FAMILY_TRIES 8

struct node_families {
    struct node_family {
        uint64_t hash, components;
    } slots[NODE_FAMILY_SLOTS + NODE_FAMILY_TRIES];
};

static inline uint64_t node_type_hash(const union node_type *type)
{
    uint64_t hash = 0;

    for (unsigned i = 0; i < NODE_TYPE_WORDS; i++) {
        hash = (hash ^ type->words[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

static inline uint64_t node_components(const struct node_families *families,
                                       const union node_type *type)
{
    const uint64_t hash = node_type_hash(type);
    const struct node_family *slots = &families->slots[hash % NODE_FAMILY_SLOTS];

    for (unsigned i = 0; i < NODE_FAMILY_TRIES; i++)
        if (slots[i].components && slots[i].hash == hash)
            return slots[i].components;
    return TT_OTHER;
}
