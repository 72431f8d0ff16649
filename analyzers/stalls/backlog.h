// Picks out the waits for a CPU that a user would feel.
//
// Even on an idle machine a thread waits a little at each wake-up, and now and then for the rest of
// another's turn. So each thread has a backlog, which waiting raises and sleeping lowers, by at
// most WAKE_ALLOWANCE_NS for each sleep. Waits are felt if they build it up to FELT_BACKLOG_NS: one
// long wait does, and so do many turns lost in one piece of work, or a turn lost at each wake-up.
#pragma once

#include "analyzers/timeline/timeline.h"

// Whether the segment is a wait for a CPU that keeps work waiting, for longer than waking takes.
bool segment_is_queued(const struct segment *segment);

// Adds the lane's felt waits to the set `felt` (struct segment), and appends their times to
// `spans`. Linear.
void backlog_of_lane(const struct lane *lane, GHashTable *felt, GArray *spans);

// The same for a thread's polled totals (struct thread_time, in order), which do not tell how often
// it slept. Returns the time of the felt waits.
int64_t backlog_of_polls(const GArray *polls, GArray *spans);
