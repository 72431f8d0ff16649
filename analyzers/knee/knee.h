// The load at which a unit of load becomes much dearer, and what the extra CPU went to.
#pragma once

#include "analyzers/findings.h"
#include "analyzers/knee/load.h"
#include "analyzers/series/growth.h"

struct knee {
    struct knee_fit fit;
    double load_low, load_high;
    double cpu_low, cpu_high; // at those loads, in percent of one core
    int64_t extra_ns;         // CPU time above the line; NONE without times
    int64_t queued_ns;     // time in the run queue beyond the rate below the knee; NONE if unknown
    struct span first;     // the first stretch of time past the knee; empty without times
    struct growth *growth; // what that time went to; NULL without samples on both sides
    uint32_t process_id;   // that took most of that time; 0 if unknown
    bool is_elsewhere;     // the extra CPU was other processes', so there is no `growth`
    double spin_share;     // how much of the growth was seen spinning; NAN if that is unknown
};

// NULL if there is none.
const struct knee *knee_of(struct analysis *analysis);

// Adds the finding `knee`.
void knee_find(struct analysis *analysis, struct findings *findings);
