/* Decides when to trace, so that tracing costs the targets at most a share of their time.
 *
 * Costs run up a debt, and time pays it off. Past an allowance the probes come out, and they go
 * back when nothing is owed. So a job that is cheap to trace is traced without a break.
 *
 * A gap is weighed by the CPU time that the targets used in it, against what they used in a sample
 * besides the probes. So idling does not count, nor that a traced job runs slower.
 *
 * This is only the arithmetic: windows.c measures and acts. Times are in ns. */
#pragma once

#include "event/window.h"

struct spending {
    double elapsed;
    double ticked; /* the same by the scheduler's ticks, at which CPU time moves */
    double cpu;    /* of the targets */
    double probes; /* their part of that */
    double delay;  /* that part for the thread with the most */
    double tracer; /* its own CPU time */
};

enum phase { PHASE_GAP, PHASE_LEAD_IN, PHASE_SAMPLE, PHASE_REST };

struct budget {
    double rate; /* cost allowed for each ns that passes */
    double debt, turning_debt;
    double switching; /* what it last cost to take the probes out and put them back */
    uint64_t now_ns;
    enum phase phase;
    struct window window;
    struct spending stretch; /* in this phase */
    struct spending recent;  /* in the windows, each counting less than the next */
    double unsampled;        /* work in gaps that no sample stands for; negative after too much */
    double work, cost, gaps; /* in all */
    unsigned windows;
};

void budget_init(struct budget *budget, double share, uint64_t now_ns);

/* What has happened since the last call. */
void budget_spend(struct budget *budget, const struct spending *spending);

/* How long until it may be time to pause or resume; 0 if it is. */
uint64_t budget_patience_ns(const struct budget *budget);

void budget_pause(struct budget *budget);

/* Plans budget->window, once the probes are back and that has been paid for. */
void budget_resume(struct budget *budget, uint64_t longest_span_ns);

/* True if the samples have not stood for all the gaps. Then budget->window has a last gap, perhaps
 * of no length, with the scale that makes up for it. */
bool budget_finish(struct budget *budget);
