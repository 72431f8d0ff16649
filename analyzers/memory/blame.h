// Whose traffic made memory slow. Only counters can say; without them there are hints.
#pragma once

#include "analyzers/series/measures.h"

enum memory_verdict {
    VERDICT_UNKNOWN,
    VERDICT_QUIET,
    VERDICT_SLOW,
    VERDICT_SELF,
    VERDICT_NEIGHBOUR,
    VERDICT_BOTH,
    VERDICT_COUNT,
};
struct memory_episode {
    struct span span;  // clipped to the range
    struct span whole; // not clipped: the figures are of this
    enum memory_verdict verdict;
    double latency_ratio; // to the calm level, net of any slowing of the CPU
    GPtrArray *reasons;   // struct fact: why this verdict
    const char *settle;   // the code of what would tell more; NULL if nothing is needed
    GPtrArray *hints;     // struct fact; none where counters decide
    GArray *moves;        // struct move, against the calm time
};

// Fills in the episode's verdict, reasons, settle and hints, by comparing it with the set of spans
// `calm`.
void blame_episode(struct analysis *analysis, const GArray *calm, double calm_latency_ns,
                   struct memory_episode *episode);
