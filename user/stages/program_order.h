/* Which of two places in a model its forward pass reaches first, as far as their stacks and modules
 * tell. Every context here must have a module. */
#pragma once

#include "event/context.h"

enum order {
    ORDER_EARLIER,
    ORDER_SAME,
    ORDER_UNKNOWN, /* as for the two layers of `self.b(self.a(x))` */
    ORDER_LATER
};

struct relation {
    enum order order;
    unsigned depth; /* how many layers are around both, from 1 for the outermost alone */
};

/* Where `place` lies, as seen from `other`. The frames outside the outermost layer do not count. */
struct relation program_order(const struct context *place, const struct context *other);

/* The outermost layer's name is this many bytes at the start of the module. */
size_t outermost_name_length(const struct context *context);

bool same_outermost_name(const struct context *one, const struct context *other);

/* Whether that layer has the same name in both, and was called from the same line. */
bool same_call_site(const struct context *one, const struct context *other);
uint64_t call_site_key(const struct context *context);
