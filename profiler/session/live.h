// The target's living processes and threads, as the sources see them.
#pragma once

#include "profiler/stacks/stacks.h"

// Valid until process_ended returns.
struct live_process {
    struct process row; // after a change, writer_put it again
    struct space *space;
    const struct live_process *origin; // during process_began: what it was forked from, or NULL
    pid_t origin_tid;                  // and by which of its threads
    bool is_succeeded;                 // while it ends: another program has its pid
    uint32_t family;         // see adoption.h; 0 if it was launched, or its descent is unknown
    GPtrArray *threads;      // struct live_thread
    bool is_gone;            // it had exited before we heard of it, so /proc need not be asked
    int64_t maps_read_ns;    // when /proc last told what it maps; 0 if never
    int cpus;                // in its affinity mask
    int64_t cpu_before_ns;   // its CPU time when it was first seen
    int64_t switched_cpu_ns; // time on a CPU since then, by switch records
    int runtime_processors;  // 0 if its runtime has not said
};

// Valid until thread_ended returns.
struct live_thread {
    struct thread row;
    struct live_process *process;
    enum thread_state state;       // STATE_UNKNOWN while switch records are off, and after a loss
    int64_t state_ns;              // since when
    enum thread_state first_state; // when it began: woken by a fork, running an exec, else unknown
};

// Tables by struct live_process and by struct live_thread. Unlike a table by address, they are
// walked in the same order when a run is replayed. `free_value` may be NULL.
GHashTable *live_process_table_new(GDestroyNotify free_value);
GHashTable *live_thread_table_new(GDestroyNotify free_value);
