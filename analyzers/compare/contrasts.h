// Lines up each figure of all the runs that are compared.
#pragma once

#include "analyzers/compare/figures.h"

enum side { SIDE_BEFORE, SIDE_AFTER, SIDE_COUNT };

enum change {
    CHANGE_UNKNOWN, // not measured alike in all runs, or in too few blocks
    CHANGE_NOISE,
    CHANGE_BETTER,
    CHANGE_WORSE,
    CHANGE_MIXED, // only of a whole comparison: some figures are better and some worse
    CHANGE_MOVED, // beyond the noise, in a figure that is neither good nor bad
};

enum contrast_group { GROUP_CURVES, GROUP_QUANTILES, GROUP_KINDS, GROUP_SYMBOLS, GROUP_COUNT };

// One figure in the runs of one side, of which there is at least one.
struct figure_set {
    struct figure *runs;
    size_t count;
};

struct contrast {
    enum contrast_group group;
    const char *name;  // the curve, the quantile, the kind or the symbol
    const char *of;    // for a quantile or a symbol, what was measured; else NULL
    int64_t window_ns; // for a curve; else NONE
    struct figure_set sides[SIDE_COUNT];
    uint32_t kinds; // the KIND_BITs of the time that it is made of
    double least;   // the least difference that matters, and that the evidence can show
    // What it is a part of, in the run that had most: all symbols of its sort, or for a kind of a
    // thread's time, all of their time on a CPU or stalled. Else 0.
    double total;
    bool is_tail; // a quantile that one wait can set
    // It tells how the time of `kinds` fell: into which windows, waits for locks or functions. The
    // scheduler alone can change that grossly.
    bool is_detail;
    bool is_of_spikes; // it is the work of a few blocks by its nature
    bool unlike;       // the runs did not measure the same thing by it

    // The verdict, which is comparison.c's to fill in.
    enum change change;
    bool doubtful; // it is CHANGE_NOISE, but large: more runs might show a change
    double noise;  // half the 99% confidence interval of the difference; NAN if unknown
    double p;      // allowing for the number of figures; NAN if the runs were not tested
};

struct contrasts {
    int64_t block_ns;
    GArray *all;           // struct contrast, for each figure that some run has
    struct contrast steal; // of the CPU time that a hypervisor took from the program
    uint32_t one_sided;    // the KIND_BITs of time that was examined in some runs only
    uint32_t unmatched;    // those of them that took enough of a run to matter
};

// `runs` has counts[SIDE_BEFORE] runs, then counts[SIDE_AFTER]. The result borrows symbols' names
// from their recordings. Symbols that are alike in all runs are left out.
struct contrasts contrasts_gather(const struct run *runs, const size_t counts[SIDE_COUNT]);
void contrasts_clear(struct contrasts *contrasts);

// NULL if no run was examined for it.
const struct contrast *contrasts_kind(const struct contrasts *contrasts, enum kind kind);

// Means over the runs that have the figure: of the whole run, and of a typical block. NAN if none.
double figure_set_whole(struct figure_set set);
double figure_set_typical(struct figure_set set);
// The blocks of all its runs together.
struct spread figure_set_blocks(struct figure_set set);

// A figure in a typical block of one run, turned so that more is worse; NAN if no block has it.
double contrast_cost(const struct contrast *contrast, enum side side, size_t run);
// The side whose runs have the greater mean of that.
enum side contrast_costlier(const struct contrast *contrast);
