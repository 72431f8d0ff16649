// What one process was doing over time, as measures: the share of each kind of time, and of each of
// its busiest functions. They are shares so that a crowded machine, which only gives the process
// less CPU, does not move them.
#pragma once

#include "analyzers/phases/change_points.h"

// measures_of, and one for each kind of time. A flight recording's summaries stand in for the
// timeline. CPU gets a witness, the threads that wanted one.
GArray *conduct_measures(struct analysis *analysis, const struct bins *bins);

// Adds to `measures` one for each of the busiest functions. Linear in the clock samples.
void conduct_add_functions(const struct analysis *analysis, const struct bins *bins,
                           GArray *measures);
