// Pauses where there are no probes, and samples stand in for them. Only the timeline uses this.
#pragma once

#include "analyzers/timeline/timeline.h"

// Takes the KIND_STW that the layers left in the lanes out of them, and appends it to the
// timeline's stops, in no order. Linear in the segments.
void sampled_stops_lift(struct timeline *timeline, const struct analysis *analysis);
