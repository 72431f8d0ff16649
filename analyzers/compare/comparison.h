// What changed between two runs, and whether by more than noise. docs/compare.md has the rules.
#pragma once

#include "analyzers/compare/figures.h"

enum change {
    CHANGE_UNKNOWN, // not measured alike in both, or in too few blocks
    CHANGE_NOISE,
    CHANGE_BETTER,
    CHANGE_WORSE,
    CHANGE_MIXED, // only of a whole comparison: some figures are better and some worse
    CHANGE_MOVED, // beyond the noise, in a figure that is neither good nor bad
};
extern const char *const change_names[];

struct contrast {
    const char *name;  // the curve, the quantile, the kind or the symbol
    const char *of;    // for a quantile or a symbol, what was measured; else NULL
    int64_t window_ns; // for a curve; else NONE
    struct figure before, after;
    enum change change;
    bool doubtful; // it is CHANGE_NOISE, but would matter if it were real
    double noise;  // as in struct difference
};

enum contrast_group { GROUP_CURVES, GROUP_QUANTILES, GROUP_KINDS, GROUP_SYMBOLS, GROUP_COUNT };

struct comparison {
    int64_t block_ns;
    // struct contrast, for each figure that either run has. Of the symbols, only those that moved
    // beyond the noise, furthest first.
    GArray *groups[GROUP_COUNT];
    enum change change;
    uint32_t one_sided;    // the KIND_BITs of time that was examined in one run only
    uint32_t unmatched;    // those of them that took enough of that run to matter
    bool crowding_differs; // the wait for a CPU changed, and other figures may just follow it
    bool steal_differs;    // likewise the CPU time that a hypervisor took from the program
};

// The result borrows symbols' names from the two recordings.
struct comparison *comparison_new(struct analysis *before, struct analysis *after);
void comparison_free(struct comparison *comparison);
typedef struct comparison Comparison;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)
