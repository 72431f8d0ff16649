// The places in a recording to which a report links, and where its pictures keep their detail.
#pragma once

#include "analyzers/analysis.h"

// The spikes that pictures show, of the longest.
#define LANDMARK_SPIKES 500

// A new array of struct span, most important first, and of a bounded length: the findings' worst
// moments, the spikes, the longest pauses and worst windows of `leader`, episodes of slow memory,
// and phases.
GArray *landmarks_find(struct analysis *leader);
