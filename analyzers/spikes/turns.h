// The long turns of the threads that work waits for. A turn is a time away from home, which is
// where a thread waits for new work: see analyzers/timeline/homes.h.
#pragma once

#include "analyzers/timeline/homes.h"

struct turn {
    int64_t start_ns, end_ns; // from being woken at home, until it is back or was last seen away
    int64_t usual_ns;         // how long its thread's turns mostly are; 0 if too short to tell
    uint32_t thread_id;
    enum duty duty; // DUTY_LOOP or DUTY_WORKER
    // EVIDENCE_EXACT if both ends were seen, EVIDENCE_SAMPLED if samples date one, and
    // EVIDENCE_LOWER_BOUND if it may have begun earlier or gone on longer.
    enum evidence evidence;
};

struct turns {
    // struct turn, by start, of LONG_TURN_NS or more. Those of one thread are disjoint. A stretch
    // in which a saturated thread may have made many short turns is not listed, nor is one that a
    // freeze alone made.
    GArray *list;
    // The set of spans in which there was a loop or a worker whose long turns would have been seen.
    GArray *covered;
};

// Of a process or a group. Never NULL. Linear in its timeline.
const struct turns *turns_of(struct analysis *analysis);
