// Pauses that have no row though probes were on, since an end lay outside the recording or could
// not be seen. The threads' stacks show them. Only the timeline uses this.
#pragma once

#include "analyzers/timeline/knowledge.h"
#include "analyzers/timeline/layers.h"
#include "analyzers/timeline/stops.h"

// A new array of struct stop, in no order, for the long stretches in which all of a thread's stacks
// are inside a pause and none of `stops` is. Linear in the process's rows.
GArray *unprobed_stops(const struct analysis *analysis, const struct stops *stops,
                       const struct layer_sources *sources);

// Adds the time of such stops among `stops` to what is known of pauses and of their kind, and
// weakens the evidence for them, and for a longest pause that the recording cuts.
void unprobed_admit(const struct recording *recording, const GArray *stops,
                    struct knowledge *pauses, struct knowledge known[KIND_COUNT]);
