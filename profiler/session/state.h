// The inside of a session, for the files that implement it. Sources use session.h alone.
#pragma once

#include "profiler/events/feed.h"
#include "profiler/events/timer.h"
#include "profiler/options.h"
#include "profiler/session/budget.h"
#include "profiler/session/source.h"

struct session {
    const struct profiler_options *options;
    struct writer *writer;
    struct dictionary *dictionary;
    struct stacks *stacks;
    struct feed *feed;
    struct listeners *listeners;
    struct tasks *tasks;
    GArray *sources; // struct open_source

    pid_t pid;
    bool before_exec; // a launched command waits to be released
    int64_t horizon_ns;

    int64_t clock_samples;

    struct budget budget;
    struct timer_price timer_price;
    bool told_of_overrun;
    // Since the budget was last told:
    int64_t cost_ns[TIER_COUNT];
    int64_t slices; // that moved our events onto a CPU and off it
};
