// The processes and threads of one run of perf, and what the dump covers of them.
#pragma once

#include "profiler/import/job.h"
#include "profiler/import/perf/perf_stacks.h"

enum { PERF_NAME_BYTES = 64 };

struct perf_process {
    uint32_t id;
    int64_t pid; // NONE for the one that holds every thread whose pid is not printed
    char name[PERF_NAME_BYTES];
    const struct runtime *runtime;
    bool has_pause_frames;
};

struct perf_thread {
    uint32_t id;
    int64_t tid;
    struct perf_process *process; // NULL until it has a sample
    char name[PERF_NAME_BYTES];
    enum thread_state state;
    int64_t sampled_ns; // its latest clock sample, and that sample's event
    uint32_t event_id;
};

struct perf_tasks {
    struct job *job;
    int64_t number; // of the run
    struct span seen;
    int64_t cpus; // NONE if unknown
    bool has_clock, has_callers, has_kernel, has_wakeups, has_switch_stacks;
    int64_t switches;

    // The rest is private.
    GHashTable *processes, *threads;
    int64_t switches_out;
    int64_t unannounced; // of those, by threads that were not seen to come in
};

struct perf_tasks *perf_tasks_new(struct job *job, int64_t line_number);
// Writes their rows, and frees them.
void perf_tasks_end(struct perf_tasks *tasks, bool among_others);

// Valid until the next call. `tid` may be NONE, and `comm` empty.
struct perf_thread *perf_tasks_thread(struct perf_tasks *tasks, int64_t tid, struct slice comm);
// The same for the thread of a sample, which also says what process it is in.
struct perf_thread *perf_tasks_sampled(struct perf_tasks *tasks, const struct perf_header *header);

// Writes a switch row.
void perf_tasks_switch(struct perf_tasks *tasks, struct perf_thread *thread, int64_t time_ns,
                       enum thread_state state);
