// Pairs .NET's events into suspensions of the whole runtime. A pure state machine, fed in time
// order.
#pragma once

#include "profiler/runtimes/dotnet/nettrace.h"

enum suspension_event {
    GC_START = 1,
    RESTART_BEGIN = 7,
    SUSPEND_END = 8,
    SUSPEND_BEGIN = 9,
};

struct suspension {
    uint64_t tid; // that asked for it
    int64_t start_ns, sync_end_ns, end_ns;
    char cause[64];
};

// A zeroed one is ready. Several threads may ask at once, but only one suspension is in force, and
// another thread may end it: a background collection's own does.
struct suspensions {
    struct suspension asked[16]; // a tid of 0 is a free place
    struct suspension in_force;
};

// Returns true, and fills in `ended`, if the event ends a suspension whose beginning was seen.
bool suspensions_take(struct suspensions *suspensions, const struct nettrace_event *event,
                      struct suspension *ended);

// The earliest suspension that has not ended, or NULL. Its sync_end_ns is 0 while that goes on.
const struct suspension *suspensions_open(const struct suspensions *suspensions);
