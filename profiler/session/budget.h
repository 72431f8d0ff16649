// Decides what to shed so that recording keeps to its allowance. Pure: it is told costs and times,
// and answers with a plan.
#pragma once

#include "schema/span.h"

// What is shed together. budget.c says in which order.
enum tier {
    TIER_KEPT,       // never shed
    TIER_LONG_WAITS, // nor is this: its source keeps to budget_wait_share
    TIER_FREQUENT_PROBES,
    TIER_RELEASE_PROBES,
    TIER_MISS_SAMPLES,
    TIER_SWITCH_STACKS,
    TIER_SWITCHES,
    TIER_IN_BURSTS,   // on for a part of the time, and never off for good
    TIER_SAMPLE_RATE, // the period is lengthened
    TIER_PAUSE_PROBES,
    TIER_COUNT,
};

// There is an allowance of each: the slowdown, the growth of the file, and our own CPU time.
enum currency { CURRENCY_TIME, CURRENCY_BYTES, CURRENCY_OWN_TIME, CURRENCY_COUNT };

// A sample period up to this many times the usual still gives a spike of 20 ms five samples.
#define HARMLESS_SLOWDOWN 4

struct budget_plan {
    int divisor[TIER_COUNT]; // a tier runs at its full strength over this; 0 if it is off
    bool between_bursts;
};

// Costs, each given as the time in which its allowance pays for it.
struct bill {
    double ns[TIER_COUNT][CURRENCY_COUNT];
};

struct ledger {
    struct bill spent;
    double exposure_ns[TIER_COUNT]; // the time that it covers, times each tier's strength
};

enum { BUDGET_WINDOWS = 5 };

struct budget {
    struct budget_plan plan;
    int64_t updated_ns;

    double debt_ns[CURRENCY_COUNT];
    struct ledger in_debt[CURRENCY_COUNT]; // since there was none

    struct ledger window;
    struct bill windows[BUDGET_WINDOWS]; // the latest, as shares of the allowance
    unsigned window_count;
    struct bill steady; // their median

    struct ledger since_review;
    int64_t review_ns, patience_ns;
    int64_t trial_ends_ns; // of what was restored last
    int64_t recall_ns;     // budget_recall does nothing before this
};

void budget_init(struct budget *budget, int64_t now_ns);

// Books what each tier cost since the last call. Returns whether the plan changed.
//
// A burst may overdraw by one second's allowance, ten of bytes and two of our own time. What cannot
// be shed counts at its steady rate, and takes room only from refinements. What was shed is
// reviewed after 5 s, and after twice as long each time that it came back and did not fit, up to 5
// minutes.
bool budget_update(struct budget *budget, const struct bill *bill, int64_t now_ns);

// Restores a tier that is off ahead of its review, for a source that needs it now. It does so
// once in 5 s, so it adds a fifth of the allowance at most. Returns whether the plan changed.
bool budget_recall(struct budget *budget, enum tier tier);

// Whether the hooks of `tier` should be on now.
bool budget_allows(const struct budget *budget, enum tier tier);

// The sample period at `divisor` times less strength than `usual_ns` gives. It is a little short of
// the multiple, to keep out of step with the scheduler's tick.
int64_t budget_period_ns(int64_t usual_ns, int divisor);

// The share of the allowance that long waits may take: between a quarter and a half.
double budget_wait_share(const struct budget *budget, enum currency currency);

// The share of the allowance that goes, second after second, to what the budget cannot shed.
double budget_fixed_share(const struct budget *budget, enum currency currency);
