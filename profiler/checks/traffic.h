// The checks of the counters of memory traffic.
#pragma once

#include "profiler/checks/traffic_trial.h"

// Adds to `checks` (struct check) "own-traffic" and "all-traffic", which say what can be counted.
// If the trial has run, it also adds one for each figure, under the name of its series.
void check_traffic(GArray *checks, const struct traffic_trial *trial);
