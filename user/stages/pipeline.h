/* Chains the stages that a selection needs, from the table in pipeline.c. event/stage.h gives the
 * order in which a stage's functions are called. */
#pragma once

#include "event/delivery.h"

struct stage_type {
    /* NULL if the delivery's selection has no use for it. */
    struct stage *(*new_stage)(const struct delivery *delivery);

    /* Optional: adds the events that the stage needs to those that are probed, so that no filter
     * changes its results. */
    void (*add_needs)(struct selection *probed);

    bool is_recorded; /* a capture has its results, so a replay leaves it out */
};

enum event_origin { EVENTS_LIVE, EVENTS_REPLAYED };

struct pipeline {
    struct stage *first;
    struct delivery delivery;
    struct selection probed; /* what is shown, and what the stages need */
};

/* The sink and the selection must outlive the pipeline. `limit` is that of --count, or 0. */
struct pipeline *pipeline_new(struct sink *sink, const struct selection *selection, uint64_t limit,
                              enum event_origin origin);
void pipeline_free(struct pipeline *pipeline);
typedef struct pipeline Pipeline;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipeline, pipeline_free)

/* Prints each stage's totals, at the end of a run. */
void pipeline_print_totals(const struct pipeline *pipeline);
