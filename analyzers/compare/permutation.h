// Tests many figures at once for a difference between two groups of runs.
//
// If the groups do not differ, any other way to deal the runs into two groups of those sizes was as
// likely as the real one. So a figure's p-value is the share of the deals in which some figure
// parts the groups at least as well as it does in the real one: Westfall and Young's step-down
// max-t test. It assumes nothing of how the figures are distributed or depend on each other, and
// the chance that any p-value is at most x by luck is at most x, however many figures there are.
#pragma once

#include "analyzers/compare/difference.h"

struct trial {
    const double *values;       // one for each run, the first group's first; none negative or NAN
    struct tolerance tolerance; // means that are closer than this are alike; its amount is positive
    double p;                   // the result
};

// The least p-value that groups of these sizes, both positive, can give.
double permutation_least_p(size_t first_count, size_t second_count);

// Two-sided, on the logarithms of the values. Tries every deal, or if there are over 10,000 that
// many at random, the same on each call. Linear in deals, trials and runs.
void permutation_test(struct trial *trials, size_t trial_count, size_t first_count,
                      size_t second_count);
