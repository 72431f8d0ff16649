// Pauses that have no row though probes were on, since an end lay outside the recording or could
// not be seen. The threads' stacks show them. Only the timeline uses this.
#pragma once

#include "analyzers/timeline/layers.h"

// A new array of struct stop, in no order, for the long stretches in which all of a thread's stacks
// are inside a pause and none of the timeline's stops is. `own_stops` maps a thread's id to
// segments for its own pauses. Linear in the process's rows.
GArray *unprobed_stops(const struct analysis *analysis, const struct timeline *timeline,
                       const struct layer_sources *sources, GHashTable *own_stops);

// Adds the time of such stops to what the timeline knows of pauses, and weakens its evidence for
// them, and for a longest pause that the recording cuts.
void unprobed_admit(struct timeline *timeline, const struct recording *recording);
