/* The last stage: it applies the selection, counts events, stops at --count, and calls the sink. */
#pragma once

#include "event/sink.h"
#include "event/stage.h"

struct delivery {
    struct stage stage;
    const struct selection *selection;
    struct sink *sink;
    uint64_t limit; /* 0 for none */
    uint64_t shown, lost;
};

struct delivery delivery_to(struct sink *sink, const struct selection *selection, uint64_t limit);

/* Whether it has shown as many events as were asked for. */
bool delivery_is_complete(const struct delivery *delivery);
