// Tells which threads work waits for. habit_of, in homes.h, gives the result.
#pragma once

#include "analyzers/timeline/haunts.h"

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
    int64_t usual_ns;       // how long its turns mostly are; 0 if too short to tell
    // Of a worker: its work comes often, to a program that has time to spare, as no batch job has.
    bool is_paced;
};

// A new array by thread id, with all but `usual_ns`. `homes` has each thread's main one or NULL,
// and `segments` is as for haunts_new.
struct habit *duties_find(const struct haunts *haunts, const struct haunt *const *homes,
                          GArray *const *segments);
