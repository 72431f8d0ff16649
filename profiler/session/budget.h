// Decides what to shed so that recording keeps to its share of the target's processors. Pure: it is
// told costs and times, and answers with a plan.
#pragma once

#include "schema/span.h"

// Over budget, tiers are shed in this order.
enum tier {
    TIER_KEPT, // never
    TIER_FREQUENT_PROBES,
    TIER_SWITCH_STACKS,
    TIER_SWITCHES,
    TIER_SAMPLE_RATE, // the period is lengthened, not switched off
    TIER_PAUSE_PROBES,
    TIER_COUNT,
};

struct plan {
    bool shed[TIER_COUNT];
    int slowdown; // the sample period is this many times the usual; above 1 if that tier is shed
};

struct budget {
    struct plan plan;

    double share[TIER_COUNT];     // CPUs that each tier costs at full strength, as last seen
    int64_t spent_ns[TIER_COUNT]; // since `since_ns`, as if at full strength
    int64_t since_ns, updated_ns;
    double debt_ns;
    int64_t changed_ns, patience_ns;
};

void budget_init(struct budget *budget, int64_t now_ns);

// Books what each tier cost since the last call, against an allowance in CPUs. Returns whether the
// plan changed.
//
// A burst may overdraw by one second's allowance. A shed tier's cost cannot be seen, so it is tried
// again after 5 s, and after twice as long each time that it still does not fit, up to 5 minutes.
bool budget_update(struct budget *budget, const int64_t cost_ns[TIER_COUNT], double allowance,
                   int64_t now_ns);
