// Tells a long turn from the many short ones of a saturated thread, where it does not sleep.
//
// A thread that makes short turns is seen now in one function, now in another. In a long turn,
// sample after sample has one function on its stack, for longer than chance can explain.
#pragma once

#include "analyzers/timeline/homes.h"
#include "analyzers/timeline/lane.h"

// No shorter turn is listed.
#define LONG_TURN_NS (10 * NS_PER_MS)

struct long_run {
    int64_t start_ns, end_ns;
    int64_t blur_ns; // how far out either end may be; 0 if both are those of a stretch
};

struct long_runs;

// For the threads of one recording.
struct long_runs *long_runs_new(const struct row_index *index);
void long_runs_free(struct long_runs *runs);

// A new array of a thread's struct long_run, sorted and disjoint. `away` is the set of spans in
// which it surely did not sleep at home, and in `dated` no long one is missing from that.
// Linear in the frames of its samples.
GArray *long_runs_find(struct long_runs *runs, const struct lane *lane, const struct habit *habit,
                       const GArray *away, const GArray *dated);
