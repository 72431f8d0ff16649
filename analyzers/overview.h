// A recording's totals over the processes that the options admit, and what to be wary of in it.
#pragma once

#include "analyzers/findings.h"
#include "analyzers/process_times.h"

struct overview {
    int64_t lost;       // records dropped in the range
    int64_t cpu_ns;     // by the kernel's accounts, over `detail`; NONE if unknown
    int64_t sampled_ns; // the weight of the clock samples
    GArray *detail;     // the set of spans in the range whose detail has not expired
    size_t pid_count;   // of `processes`, where a pid has an entry for each exec
    GArray *processes;  // struct process_time, most CPU time first
    GArray *warnings;   // struct notice; the recording's own notes are not among them
};

const struct overview *overview_of(struct analysis *analysis);

// The slowdown that the recorder estimates: its cost over the header's base, or where that is
// missing, over the process's processors. NAN if unknown.
double overview_cost_share(struct analysis *analysis);
