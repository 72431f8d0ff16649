// When a CPU quota held a whole process still.
#pragma once

#include "analyzers/timeline/timeline.h"

// The set of spans in which a thread of the process was throttled, and none ran.
const GArray *throttled_spans(struct analysis *process);
