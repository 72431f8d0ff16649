// Tells waiting for a lock from waiting for work.
#pragma once

#include "analyzers/analysis.h"

// `kinds` has an enum kind for each of the recording's samples, KIND_WORKING on entry. For the
// samples of the analysis's process this sets:
//   KIND_SPIN  on a clock sample that waits for a lock on a CPU;
//   KIND_IDLE  on a clock sample that busy-waits for work;
//   KIND_LOCK  on a `switch` or `asleep` sample whose sleep is a wait for a lock.
// `stopped` is the set of spans in which the world was stopped. The timeline is built from the
// answer, so this must not ask for it.
void waiting_classify(struct analysis *analysis, const GArray *stopped, uint8_t *kinds);
