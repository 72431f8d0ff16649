// The inside of a session, for the files that implement it. Sources use session.h alone.
#pragma once

#include "profiler/events/drain.h"
#include "profiler/events/timer.h"
#include "profiler/session/session.h"

struct open_source {
    const struct source_class *class;
    void *self;
    int64_t next_tick_ns;
};

struct session {
    const struct profiler_options *options;
    struct writer *writer;
    struct dictionary *dictionary;
    struct stacks *stacks;
    struct drain *drain;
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

// Calls one callback of every source that has it.
#define SESSION_NOTIFY(session, callback, ...)                                                     \
    for (guint each_ = 0; each_ < (session)->sources->len; each_++) {                              \
        struct open_source *source_ =                                                              \
            &g_array_index((session)->sources, struct open_source, each_);                         \
        if (source_->class->callback)                                                              \
            source_->class->callback(source_->self, ##__VA_ARGS__);                                \
    }
