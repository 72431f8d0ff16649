// Who let a sleeping thread get on, at each instant of its sleep.
//
// The thread that wakes the last of a lock's waiters may have had the lock for an instant. So where
// several threads sleep on one thing, each waits at any instant for whoever next wakes any of them.
// And a timeout lets nobody get on if the thread goes straight back to the same sleep.
#pragma once

#include "analyzers/timeline/lane.h"

// A number for the futex word of a sleep, if two threads have ever slept on it at once; else 0.
// O(1).
uint32_t releases_shared_word(struct analysis *analysis, const struct long_wait *sleep);

// The thread that owns the lock for which a segment of a lane was still waiting when last seen; 0
// if that is unknown, or the lock may have changed hands since its owner was read. O(log n).
uint32_t releases_owner(struct analysis *analysis, const struct segment *segment);

// The sleep whose end the thread of `sleep` was waiting for at `time_ns`: the first on the same
// futex word or kernel lock, in any process, that a task ended after then. If the thread's own wait
// was over first, it is the last sleep of that. O(log n), after a sort of the recording's waits.
const struct long_wait *releases_next(struct analysis *analysis, const struct long_wait *sleep,
                                      int64_t time_ns);
