// The CPU time of each process in the range, leaving out what a flight recorder has let expire.
#pragma once

#include "analyzers/row_index.h"

struct process_time {
    uint32_t process_id;
    int64_t cpu_ns;     // by the kernel's accounts; NONE if unknown
    int64_t sampled_ns; // the weight of its clock samples
};

// A new array of them, greatest first, for the processes that lived in the range: those with `pid`,
// or all for NONE.
GArray *process_times_find(const struct row_index *index, int64_t pid);

// A new set of the spans in `span` whose detail has not expired.
GArray *detail_in(const struct recording *recording, struct span span);

// Whether `source` was on for `share` of that part of the process's life in the range.
bool is_covered_throughout(const struct row_index *index, uint32_t process_id, enum source source,
                           double share);
