// Finds the loop in which a thread waits: a path back to where it is, on which it tests the same
// words of memory again and does next to nothing else.
#pragma once

#include "profiler/stacks/spin/machine.h"

struct loop {
    bool found;
    struct machine end; // after two rounds of the shortest such loop; its conduct is the second's
    uint32_t polled;    // the accesses that it tests
    uint32_t contested; // those of them whose word it, or the code just after it, tries to take
    bool swaps;         // one of those attempts is a plain exchange
    bool read_below;    // some path lacked what lies below the stack pointer
    int64_t steps;      // what the search cost; a few thousand at most
};

// The only system calls on the path are yields, and the one that `start` is returning from.
bool loop_find(const struct machine *start, struct loop *loop);
