// The time that single threads lost outside pauses, by kind and by the code that was held up.
#pragma once

#include "analyzers/findings.h"
#include "analyzers/tally.h"
#include "analyzers/timeline/timeline.h"

struct stall_total {
    bool examined;
    enum evidence evidence;
    int64_t total_ns;        // summed over threads
    struct span longest;     // one thread's longest stretch that no pause broke; empty if none
    struct tally *stacks;    // may add up to less than total_ns
    struct tally *processes; // by process id, likewise
};

struct stalls {
    // KIND_STW and KIND_WORKING are never examined. KIND_IDLE has only idleness on a CPU.
    struct stall_total of[KIND_COUNT];
    int64_t running_ns; // threads' time on a CPU, outside pauses
    int64_t wanting_ns; // their time neither idle nor in background work, likewise
    // Of the run-queue time, that for which one of its CPUs ran none of its threads, in
    // waits longer than a wake-up takes, while its quota was not the limit.
    int64_t denied_ns;
    // Of that, the part in waits that a user would feel (see queued.h), less the CPU time that the
    // recorder took meanwhile.
    int64_t felt_ns;
    struct tally *rivals; // the felt waits, by the outsider that had the CPU; 0 if that is unknown
    int64_t asleep_ns;    // threads' time in sleeps that pass for idleness
    // How many threads that wanted to run could do so at once, on average; at least 1.
    double parallelism;
};

// Never NULL. O(n log t) for n segments of t threads.
const struct stalls *stalls_of(struct analysis *analysis);

// The part of a pool's `felt_ns` that the rest of the service did not cause; under --pid, the part
// of the process's that the rest of its pool did not.
int64_t stalls_taken_by_strangers_ns(struct analysis *analysis);

// Adds the findings on the collector's work outside pauses, faults, quotas and run queues.
void stalls_find(struct analysis *analysis, struct findings *findings);
