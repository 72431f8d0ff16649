// Where threads slept, and on what.
#pragma once

#include "analyzers/tally.h"
#include "analyzers/timeline/waited_on.h"

// The sleeps at one stack that were alike.
struct sleep_total {
    uint32_t stack_id; // in user space; 0 if unknown
    bool is_idle;      // they were at home, or too little is known of them
    struct waited_on on;
    int64_t total_ns;
    int64_t count;        // of those that were seen one by one
    struct span longest;  // of those; empty if there are none
    int64_t estimated_ns; // the part of the total that is in the others
};

// A new array of struct sleep_total: the blocked ones and then the idle ones, each greatest first.
// Stacks that read alike are one. NULL if sleeps are unknown.
GArray *sleeps_list(struct analysis *analysis);

// A new tally of time asleep, by the stack at which each sleep began; NULL likewise.
struct tally *sleeps_by_stack(struct analysis *analysis);
