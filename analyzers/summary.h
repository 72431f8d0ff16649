// A short range of a recording as a few totals: what a flight recorder keeps when detail expires.
#pragma once

#include "analyzers/analysis.h"

struct summary {
    int64_t kind_ns[KIND_COUNT];  // over all threads; for KIND_STW, the wall time in which any
                                  // process stood still
    int64_t known_ns[KIND_COUNT]; // how much of the range was examined for it, at most
};

// Adds the analysis's processes over `span`. Linear in its threads and in the segments there.
void summary_add(struct summary *summary, struct analysis *analysis, struct span span);
