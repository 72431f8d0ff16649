// A timeline for those who reason from the order of events, as about who held up a pause.
#pragma once

#include "analyzers/timeline/timeline.h"

// A process's timeline, less what was only estimated. Near its pauses a stretch of estimated
// segments is kept if the thread hardly slept in it. Otherwise it is ACTIVITY_UNKNOWN, but for its
// clock samples and the moments at which a long wait begins or ends. Far from them it is left out.
// Never NULL. Linear.
const struct timeline *timeline_observed(struct analysis *analysis);
