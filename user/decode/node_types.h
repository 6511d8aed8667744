/* The components of a runtime's nodes, by the names of their types. */
#pragma once

#include "common/node_types.h"

#include <glib.h>

struct type_family {
    uint64_t components;
    const char *types; /* with spaces between them */
};

struct type_table {
    const struct type_family *families; /* ends with zeros */
    const char *const *prefixes; /* optional, up to NULL: a type may also have any of these */
    GOnce once;
    struct node_families hashed; /* filled on first use */
};

/* The form that BPF takes. */
const struct node_families *type_table_families(struct type_table *table);

/* TT_OTHER for a type that is not listed. */
uint64_t type_table_components(struct type_table *table, const char *type);

/* Whether the filter lets a node of any type through. */
bool type_table_any_admitted(const struct type_table *table, const struct tt_filter *filter);
