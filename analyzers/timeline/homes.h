// Where each thread waits for new work, and whether work waits for it. This is told from the
// kernel's evidence and the thread's habits, and homes.c has the rules.
//
// In a lane, a sleep at home is KIND_IDLE, and so is one of which too little is known. Any other is
// KIND_BLOCKED, unless it has a narrower kind, such as KIND_LOCK or KIND_FAULT.
#pragma once

#include "analyzers/timeline/duties.h"

// For any thread of the recording. Never NULL. O(1), after a pass over the recording's waits.
const struct habit *habit_of(struct analysis *analysis, uint32_t thread_id);

// For the timeline. `segments` has the first layer of each thread's lane, or NULL, by thread id.
// Marks the sleeps in them that are KIND_BLOCKED, and returns a new array of habits, likewise.
struct habit *homes_find(struct analysis *all, GArray *const *segments);
