// Where each thread waits for new work, and whether work waits for it. This is told from the
// kernel's evidence and the thread's habits, and docs/off-cpu.md has the rules.
//
// In a lane, a sleep at home is KIND_IDLE, and so is one of which too little is known. Any other
// is KIND_BLOCKED, unless it has a narrower kind, such as KIND_LOCK or KIND_FAULT.
#pragma once

#include "analyzers/analysis.h"

enum duty {
    DUTY_NONE,       // it has no home, as a batch job has not; or too little is known
    DUTY_BACKGROUND, // its own timer brings its work, or it seldom has any: nobody is seen to wait
    DUTY_LOOP,       // work from outside waits for this very thread: its poll, its client, its pipe
    // It takes work from a queue or a listener that it shares with its crew, so new work waits only
    // while none of them is at home.
    DUTY_WORKER,
};

struct habit {
    enum duty duty;
    uint32_t home_stack_id; // the commonest; 0 if it has no home, or no stack was taken there
    uint32_t crew;          // the same for all workers of one queue, in any process; else 0
    uint32_t crew_size;     // how many threads that crew ever had
    int64_t usual_ns;       // how long its turns mostly are; 0 if too short to tell
};

// For any thread of the recording. Never NULL. O(1), after a pass over the recording's waits.
const struct habit *habit_of(struct analysis *analysis, uint32_t thread_id);

// For the timeline. `segments` has the first layer of each thread's lane, or NULL, by thread id.
// Marks the sleeps in them that are KIND_BLOCKED, and returns a new array of habits, likewise.
struct habit *homes_find(struct analysis *all, GArray *const *segments);
