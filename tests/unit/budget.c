/* The budget against a simulated job, whose true cost and true number of operations are known. */
#include "session/budget.h"

#include <math.h>
#include <unit.h>

#define SHARE 0.02
#define TICK_NS 1e6
#define OPERATION_NS 1e3

struct job {
    double probe_ns;     /* for each operation */
    double switch_ns;    /* to put the probes back */
    double core;         /* the share of one that it gets */
    unsigned busy, idle; /* ticks, in turn */
};

struct outcome {
    double overhead, estimate; /* of the time; as a ratio to the true count */
    unsigned windows;
};

static void steer(struct budget *budget, const struct job *job, double *cost)
{
    if (budget_time_left_ns(budget))
        return;
    if (budget->phase != PHASE_GAP) {
        budget_pause(budget);
        return;
    }
    budget_spend(budget, &(struct spending){.tracer = job->switch_ns});
    budget_resume(budget, 0);
    *cost += job->switch_ns;
}

static struct outcome simulate(struct job job, unsigned seconds)
{
    double done = 0, counted = 0, cost = 0;
    struct budget budget;

    g_random_set_seed(1);
    budget_init(&budget, SHARE, 2 * NS_PER_SECOND, 0);
    for (unsigned tick = 0; tick < 1000 * seconds; tick++) {
        const double cpu =
            !job.idle || tick % (job.busy + job.idle) < job.busy ? job.core * TICK_NS : 0;
        const double each_ns = budget.phase == PHASE_GAP ? 0 : job.probe_ns;
        const double operations = cpu / (OPERATION_NS + each_ns), probes = operations * each_ns;
        done += operations;
        cost += probes;
        counted += budget.phase == PHASE_SAMPLE ? operations * budget.window.weight
                                                : operations * (budget.phase == PHASE_REST);
        budget_spend(&budget, &(struct spending){TICK_NS, TICK_NS, cpu, probes, probes, 0});
        steer(&budget, &job, &cost);
    }
    const double scale = budget_finish(&budget) ? budget.window.scale : 1;
    return (struct outcome){cost / (1e9 * seconds - cost), scale * counted / done, budget.windows};
}

static void assert_holds(struct job job)
{
    const struct outcome outcome = simulate(job, 600);

    assert_true(outcome.windows > 5);
    assert_in_range(1e4 * outcome.overhead, 1e4 * SHARE / 8, 1e4 * SHARE);
    assert_in_range(lround(100 * outcome.estimate), 95, 105);
}

TEST(a_cheap_job_is_traced_throughout)
{
    const struct outcome outcome = simulate((struct job){.probe_ns = 10, .core = 1}, 60);

    assert_int_equal(outcome.windows, 1);
    assert_true(outcome.estimate == 1);
}

TEST(a_dense_job)
{
    assert_holds((struct job){.probe_ns = 100, .core = 1});
    assert_holds((struct job){.probe_ns = 5000, .core = 1});
}

TEST(switching_is_paid_for)
{
    assert_holds((struct job){.probe_ns = 1000, .switch_ns = 3e8, .core = 1});
}

TEST(a_job_that_shares_its_core)
{
    assert_holds((struct job){.probe_ns = 5000, .core = 0.3});
}

TEST(a_job_that_works_in_bursts)
{
    assert_holds((struct job){.probe_ns = 2000, .core = 1, .busy = 20, .idle = 80});
    assert_holds((struct job){.probe_ns = 2000, .core = 1, .busy = 3000, .idle = 7000});
}

TEST(a_trace_that_ends_in_its_first_gap)
{
    const struct outcome outcome = simulate((struct job){.probe_ns = 5000, .core = 1}, 1);

    assert_int_equal(outcome.windows, 1);
    assert_int_equal(lround(100 * outcome.estimate), 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_cheap_job_is_traced_throughout),
                                       cmocka_unit_test(a_dense_job),
                                       cmocka_unit_test(switching_is_paid_for),
                                       cmocka_unit_test(a_job_that_shares_its_core),
                                       cmocka_unit_test(a_job_that_works_in_bursts),
                                       cmocka_unit_test(a_trace_that_ends_in_its_first_gap)};

    return cmocka_run_group_tests_name("budget", tests, NULL, NULL);
}
