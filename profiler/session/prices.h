// What recording costs, from counts of what happened and this machine's prices. Pure.
#pragma once

#include "profiler/events/timer.h"
#include "profiler/session/budget.h"

// The machine's load, as rates over the latest poll.
struct machine_load {
    double cpus; // 0 while the load is unknown
    double busy_cpus, target_cpus, own_cpus;
    double switches_per_s, forks_per_s;
};

// What the target did in some stretch of time.
struct activity {
    int64_t hits_ns[TIER_COUNT]; // at the sources' prices, which are those of the reference machine
    int64_t entries_ns[TIER_COUNT]; // likewise, paid by any process
    int64_t clock_samples, task_records, forks;
    // How often its threads were given a CPU: those with perf events of their own, and those that
    // inherited theirs.
    int64_t slices, inherited_slices;
};

struct pricing {
    struct timer_price timer;
    struct machine_load load;
    bool is_per_cpu; // hooks and clocks are on each CPU, and not on each thread
    int hooks;       // how many are on
    bool has_switches, rate_is_fixed;
    int64_t period_ns; // between clock samples
};

struct costs {
    double target_ns[TIER_COUNT];   // CPU time that the target's threads paid
    double each_cpu_ns[TIER_COUNT]; // and that each busy CPU did, whoever had it
    double slowdown[TIER_COUNT];    // the share of its time that any running process loses
};

// How many times as long as on the reference machine the kernel takes here.
double prices_scale(const struct timer_price *timer);

struct costs prices_apply(const struct pricing *pricing, const struct activity *activity);
