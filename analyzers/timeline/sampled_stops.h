// Pauses where there are no probes, and samples stand in for them. Only the timeline uses this.
#pragma once

#include "analyzers/timeline/stops.h"

// Takes the KIND_STW that the layers left in the lanes out of them, and puts it in
// `stops`, which is empty, in no order. Linear in the segments.
void sampled_stops_lift(const struct analysis *analysis, struct lane *lanes, size_t lane_count,
                        GArray *stops);
