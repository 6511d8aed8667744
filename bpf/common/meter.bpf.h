/* Counts the time that probes take from a thread. The reader takes it out of durations, and
 * --max-overhead limits it.
 *
 * A trap is charged what the loader measured on itself. A record is charged what earlier ones took,
 * so that only one in SAMPLE_PERIOD reads the clock again. */
#pragma once

#define SAMPLE_PERIOD 17 /* odd, so that entries and exits take turns */
#define FIRST_SAMPLES 8
#define SAMPLE_SLACK_NS 500

struct tt_meter {
    uint64_t spent_ns;
    uint64_t before_hit_ns; /* that count when the present hit began */
    uint64_t trap_ns;  /* of this hit, not yet counted: it lies inside a span that the hit opens */
    uint64_t timed_ns; /* up to when this hit's work is counted */
    uint64_t since_ns, before_window_ns; /* the latest window seen: its start, and spent_ns then */
    uint32_t record_ns, records;
};

/* Tells the loader what the previous hit cost. */
static __always_inline void meter_report(struct tt_meter *meter, struct tt_control *control)
{
    __sync_fetch_and_add(&control->cost_ns, meter->spent_ns - meter->before_hit_ns);
    if (meter->spent_ns - meter->before_window_ns > control->delay_ns)
        control->delay_ns = meter->spent_ns - meter->before_window_ns;
}

static __always_inline void meter_trap(struct tt_meter *meter, struct tt_control *control,
                                       union cookie site, const struct pt_regs *regs)
{
    const uint32_t told_ns = ARG5(regs);

    meter->spent_ns += meter->trap_ns;
    if (control->windowed)
        meter_report(meter, control);
    meter->before_hit_ns = meter->spent_ns;
    meter->trap_ns = site.trap == TRAP_SELF_TIMED ? told_ns
                     : site.trap == TRAP_STEPPED  ? control->stepped_ns
                                                  : control->emulated_ns;
}

/* True if meter_sample() should follow, once the record is sent. */
static __always_inline bool meter_record(struct tt_meter *meter, const struct tt_control *control,
                                         uint64_t hit_ns, struct envelope *envelope)
{
    if (meter->timed_ns < hit_ns)
        meter->timed_ns = hit_ns;
    /* Tensors are copied and scanned before their record is sent. That time varies too much to
     * estimate, so it is measured. */
    if (filter_wants_elements(&control->filter, TT_KIND_EXEC)) {
        const uint64_t now_ns = bpf_ktime_get_ns();
        meter->spent_ns += now_ns - meter->timed_ns;
        meter->timed_ns = now_ns;
    }
    meter->spent_ns += meter->record_ns;
    if (envelope->type == RECORD_OPEN) /* a span starts after the work of its entry */
        envelope->spent_ns = meter->spent_ns;
    return ++meter->records <= FIRST_SAMPLES || meter->records % SAMPLE_PERIOD == 0;
}

/* Updates the moving average of a record's cost. Samples are capped, so that a preemption moves it
 * little. */
static __always_inline void meter_sample(struct tt_meter *meter)
{
    const uint64_t took_ns = bpf_ktime_get_ns() - meter->timed_ns;
    const uint64_t most_ns = 3 * (uint64_t)meter->record_ns + SAMPLE_SLACK_NS;

    meter->record_ns =
        (3 * (uint64_t)meter->record_ns + (took_ns < most_ns ? took_ns : most_ns)) / 4;
}
