// Minimum mutator utilization: the mathematics, on a step function.
#pragma once

#include "schema/span.h"

// Utilization is `utilization`, from 0 to 1, until the next step begins.
struct step {
    int64_t start_ns;
    double utilization;
    double lost_ns; // the integral of 1 - utilization up to start_ns
};

// A GArray of struct step that is 1 from `start_ns` on.
GArray *steps_new(int64_t start_ns);
// Changes the utilization from `time_ns` on, which is no earlier than the last change.
void steps_set(GArray *steps, int64_t time_ns, double utilization);
// Makes them 0 throughout the set `stopped`. Linear.
void steps_stop(GArray *steps, const GArray *stopped);
// A copy that begins at `start_ns`, and is 1 outside the set `covered`. Linear.
GArray *steps_within(const GArray *steps, const GArray *covered, int64_t start_ns);
// The lesser of the two at each moment, from where `a` begins; `b` begins no later. Linear.
GArray *steps_least(const GArray *a, const GArray *b);

enum { WORST_WINDOWS = 3, QUANTILES = 3 };
// 99.9%, 99% and 95%.
extern const double mmu_quantiles[QUANTILES];

struct window {
    struct span span;
    double utilization;
};

struct mmu {
    // worst[0] is the least, and the earliest such. Each of the others is the least that overlaps
    // none before it nor a stall in which one of those lies, and is below 1.
    struct window worst[WORST_WINDOWS];
    size_t worst_count; // 0 if no window fits
    // The utilization that those shares of all windows reach, rounded down to a thousandth.
    double quantiles[QUANTILES];
};

// Looks at every window of length `window_ns`, which is positive, that lies in one span of the set
// `covered`; the steps begin no later than that does. The least is exact. Linear in the steps.
struct mmu mmu_measure(const GArray *steps, const GArray *covered, int64_t window_ns);
