// The stretches of time in which the process behaved alike, and what sets each apart.
#pragma once

#include "analyzers/series/growth.h"
#include "analyzers/series/measures.h"

struct phase {
    struct span span;
    struct fact *summary;  // what sets it apart
    GArray *moves;         // struct move, since the phase before; empty for the first
    struct growth *growth; // CPU time beyond the rate of the phase before, or all of it where there
                           // is none to compare with; NULL without samples
};

struct phases {
    GArray *list;     // struct phase, in time order; they fill the process's part of the range
    GArray *measures; // private
};

// NULL if the recording has no times, or neither samples nor series.
const struct phases *phases_of(struct analysis *analysis);
