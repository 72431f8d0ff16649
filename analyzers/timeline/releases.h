// Who let a sleeping thread get on, at each instant of its sleep.
//
// The thread that wakes the last of a lock's waiters may have had the lock for an instant. So where
// several threads sleep on one thing, each waits at any instant for whoever next wakes any of them.
#pragma once

#include "analyzers/analysis.h"

// Of the sleeps on the same futex word or kernel lock as `sleep`, in any process, the first that a
// task ended after `time_ns` and before `sleep` did; failing that, `sleep` itself. O(log n), after
// a sort of the recording's waits.
const struct long_wait *releases_next(struct analysis *analysis, const struct long_wait *sleep,
                                      int64_t time_ns);
