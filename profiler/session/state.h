// The inside of a session, for the files that implement it. Sources use session.h alone.
#pragma once

#include "profiler/events/feed.h"
#include "profiler/options.h"
#include "profiler/session/prices.h"
#include "profiler/session/source.h"

struct overhead {
    struct budget budget;
    struct timer_price timer;
    struct machine_load load;

    struct activity activity; // since `booked_ns`
    int64_t booked_ns;
    int64_t rows[TABLE_COUNT]; // that had been put by then
    double bytes;              // that they take

    bool changed_rate, told_of_overrun;
};

struct session {
    const struct profiler_options *options;
    struct writer *writer;
    struct dictionary *dictionary;
    struct stacks *stacks;
    struct feed *feed;
    struct listeners *listeners;
    struct tasks *tasks;
    GArray *sources; // struct open_source

    pid_t command_pid; // 0 for an attach
    uint32_t last_family;
    bool before_exec; // a launched command waits to be released
    int64_t horizon_ns, hurried_ns;

    int64_t clock_samples;
    int64_t outgrown_samples; // those of them whose stacks were larger than the copy
    bool copies_more;         // because of those

    struct overhead overhead;
};
