// Picks out the waits, for a CPU or for a lock, that a user would feel.
//
// Even in a healthy server a thread waits a little after each wake-up, and now and then for the
// rest of another's turn. So each thread has a backlog, which waiting raises and idling lowers, by
// at most WAKE_ALLOWANCE_NS for each sleep. Waits are felt if they build it up to FELT_BACKLOG_NS:
// one long wait does, and so do many in one piece of work, or a turn lost at every wake-up.
#pragma once

#include "analyzers/timeline/lane.h"

// It starts as {0}.
struct backlog {
    int64_t level_ns, peak_ns; // since it was last empty
    int64_t pending_ns;        // the waits since then that are not yet known to be felt
};

// Takes in some idling and then a wait. Returns the time of the latest waits that this shows to be
// felt. `coarse` says that they are known only from polls of sleeping threads.
int64_t backlog_add(struct backlog *backlog, int64_t relief_ns, int64_t wait_ns, bool coarse);

// How far a thread's idling in `span` lowers its backlog. Linear in the segments that touch it.
int64_t backlog_relief(const struct lane *lane, struct span span);

// The same for one of its segments.
int64_t backlog_relief_of(const struct lane *lane, const struct segment *segment, struct span span);
