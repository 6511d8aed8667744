/* One stage alone, with a spy after it. */
#pragma once

#include "stages/pipeline.h"

#include <spy.h>

struct bench {
    struct spy spy;
    struct selection selection;
    struct delivery delivery;
    struct stage *stage;
    struct event *event, *span; /* for the test to fill */
};

/* The stage keeps pointers into the bench. Every kind is selected, and scanned for both. */
static inline void bench_init(struct bench *bench, const struct stage_type *type)
{
    *bench = (struct bench){spy_new(), .event = event_new(), .span = event_new()};
    selection_init(&bench->selection);
    bench->selection.filter.kinds = TARGET_KINDS | KIND_BIT(KIND_STEP);
    bench->selection.filter.find = FIND_BOTH;
    bench->selection.filter.python = true;
    bench->delivery.selection = &bench->selection;
    bench->stage = type->new_stage(&bench->delivery);
    bench->stage->next = &bench->spy.stage;
}

static inline void bench_clear(struct bench *bench)
{
    bench->stage->free(bench->stage);
    event_free(bench->event);
    event_free(bench->span);
    selection_clear(&bench->selection);
    spy_clear(&bench->spy);
}

typedef struct bench Bench;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bench, bench_clear)
