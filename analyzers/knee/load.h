// CPU against load: the imported `load`, or else the target's connections, against the imported
// `cpu`, or else the target's own.
#pragma once

#include "analyzers/knee/knee_fit.h"
#include "analyzers/series/levels.h"

// The readings behind one point.
struct load_group {
    double least_load, most_load;
    GArray *spans; // a set; empty without times
};

struct load_curve {
    bool by_connections;  // the user gave no load
    bool cpu_is_measured; // not imported
    GArray *points; // struct load_point, by load; CPU in percent of one core. At most about 100
    GArray *groups; // struct load_group, one for each point
};

// NULL unless some load in the range has a figure for CPU.
const struct load_curve *load_curve_of(struct analysis *analysis);
