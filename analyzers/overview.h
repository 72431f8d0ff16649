// A recording's totals over the processes that the options admit, and what to be wary of in it.
#pragma once

#include "analyzers/findings.h"

struct overview {
    int64_t lost;       // records dropped in the range
    int64_t cpu_ns;     // by the kernel's accounts, over `detail`; NONE if unknown
    int64_t sampled_ns; // the weight of the clock samples
    GArray *detail;     // the set of spans in the range whose detail has not expired
    size_t pid_count;   // of `processes`, where a pid has an entry for each exec
    GArray *processes;  // struct process_time, most CPU time first
    GArray *warnings;   // struct notice; the recording's own notes are not among them
};

struct process_time {
    uint32_t process_id;
    int64_t cpu_ns, sampled_ns; // as above
};

const struct overview *overview_of(struct analysis *analysis);

// A new array of struct process_time for the admitted processes that lived in the range.
GArray *overview_processes(const struct row_index *index, int64_t pid);

// A process's CPU time in the range by the kernel's accounts, leaving out what has expired; NONE if
// unknown.
int64_t overview_cpu_ns(const struct row_index *index, uint32_t process_id);

// The slowdown that the recorder estimates: its cost over the header's base, or where that is
// missing, over the process's processors. NAN if unknown.
double overview_cost_share(struct analysis *analysis);
