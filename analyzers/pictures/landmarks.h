// The places in a recording to which a report links, and where its pictures keep their detail.
#pragma once

#include "analyzers/analysis.h"

// A new array of struct span, most important first, and of a bounded length: the findings' worst
// moments, the worst windows and longest pauses of `leader`, episodes of slow memory, and phases.
GArray *landmarks_find(struct analysis *leader);
