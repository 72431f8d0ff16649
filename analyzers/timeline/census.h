// How many threads of a process or a group are in each state, moment by moment.
#pragma once

#include "analyzers/timeline/timeline.h"

enum { CENSUS_COUNTS = 4 };

struct census {
    struct span span;
    double counts[CENSUS_COUNTS];
    int64_t processors; // what the runtime uses, else `cpus`; 0 if unknown
    int64_t cpus;       // in the affinity mask, or what a group has; 0 if unknown
};

// Calls `visit` for consecutive spans that make up the timeline's. counts[i] is the number of
// threads whose segment has bit i in what `classify` returns for it. Pauses are not looked at.
// Throughout a stretch of estimated segments, a thread counts by the share of it that has the bit.
// O(n log t) for n segments of t threads.
void census_take(struct analysis *analysis,
                 unsigned (*classify)(const struct segment *segment, const void *data),
                 void (*visit)(const struct census *census, void *data), void *data);

// Its processors at the end of the range; NONE if unknown.
int64_t census_processors(struct analysis *analysis);
