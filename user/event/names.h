/* The names of kinds, components, data types and cache states. The numbers are tensortrace.h's. */
#pragma once

#include "common/shared.h"

#define TARGET_KINDS ((KIND_BIT(TT_KIND_TENSOR + 1) - 1) & ~KIND_BIT(TT_KIND_INFO + 1))

#define ALL_COMPONENTS UINT64_MAX
#define PRIMITIVE_COMPONENTS (TT_GRAPH - 1) /* `primitive` and each kind of primitive */

struct kind_names {
    const char *json;
    const char *operation; /* in a verbose line */
    const char *level;
};

/* NULL for a kind that this version does not know. */
const struct kind_names *kind_names(unsigned kind);

/* Joins the JSON names of the kinds in a set, leaving out the tracer's own. The caller frees it. */
char *kinds_join(uint64_t set, const char *separator);

/* NULL for a bit with no name. */
const char *component_bit_name(unsigned bit);

/* The most specific of the components. */
const char *component_name(uint64_t components);

/* 0 for an unknown name. */
uint64_t component_by_name(const char *name);

/* As in ONEDNN_VERBOSE, whatever selects `primitive` selects every kind of primitive. */
uint64_t components_with_primitives(uint64_t components);

const char *dtype_name(unsigned dtype);
enum tt_dtype dtype_by_name(const char *name);

/* NULL where the state is unknown. */
const char *cache_state_name(unsigned state);
