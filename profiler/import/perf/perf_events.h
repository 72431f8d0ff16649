// The events of a dump, and the weights of their samples.
//
// Analysis needs time on a CPU. Where a sample counts cycles, or has no period, its time is
// estimated from how far apart each thread's first samples are. One factor serves a whole event,
// so shares stay exactly as perf reports them.
#pragma once

#include "profiler/import/perf/perf_tasks.h"

// Minutes of cycles, and small enough for the weights of a long dump to be added up.
#define PERF_PERIOD_LIMIT INT64_C(1000000000000)

struct perf_event {
    uint32_t id;
    enum event_kind kind;
    bool wakes; // sched_waking and its like

    // The rest is private.
    char *name;
    bool has_periods;
    double ns_per_count; // 0 if its weights are not times, or not yet
    GArray *ratios;      // double: what each of the first samples suggests for that
};

struct perf_events;

struct perf_events *perf_events_new(struct job *job);
// Writes what is held back, and frees them.
void perf_events_end(struct perf_events *events);

// The event of a sample. NULL after job_fail.
struct perf_event *perf_events_find(struct perf_events *events, const struct perf_header *header);

// Writes a sample, now or later. `time_ns` and `period` may be NONE.
void perf_events_put(struct perf_events *events, struct perf_event *event,
                     struct perf_thread *thread, int64_t time_ns, int64_t period,
                     uint32_t stack_id);
