// When a thread holds on to one piece of work, so that what it does explains why that work waits.
#pragma once

#include "analyzers/timeline/lane.h"

// Whether it is a loop or a worker.
bool thread_has_home(struct analysis *analysis, uint32_t thread_id);

// Whether a process's runtime has processors of its own, among which it moves its tasks, as Go's
// does. What a thread does then says little of a request that it once read.
bool process_moves_tasks(const struct analysis *analysis, uint32_t process_id);

// The set of spans of its long turns, of its sleeps away from home, of the gaps in its answers that
// it spent away from home unless it polls there, and of the slow requests that it held if its
// server is synchronous. A thread with no home, such as one that was made for its request, is
// engaged all its life. The analysis owns the set.
const GArray *thread_engaged(struct analysis *analysis, uint32_t thread_id);

// Whether a loop or a worker is asleep at home in one of its segments. A runtime's lock may look
// just like a pool's queue, but not to a thread with a request in hand.
bool thread_awaits_work(struct analysis *analysis, uint32_t thread_id,
                        const struct segment *segment);

// How many of a worker's crew, itself included, were engaged for most of `span`, if that is
// all who were alive; else 0. Linear in the threads then alive.
unsigned crew_all_engaged(struct analysis *analysis, uint32_t thread_id, struct span span);
