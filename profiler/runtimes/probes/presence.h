// Looks in a process for its uprobes. The kernel does not say when it could not place one, nor when
// the code that held one has been replaced.
#pragma once

#include "profiler/runtimes/probes/plan.h"

#include <sys/types.h>

// Nothing is found where the code is not mapped at all, or the process is gone.
struct presence {
    bool is_missing[TIER_COUNT]; // the code is there, and lacks a probe of that tier
    bool was_copied;             // a copy of the code had a probe's breakpoint
};

// Where a process has a binary.
struct presence_query {
    pid_t task; // any living thread of it
    struct binary *binary;
    uint64_t bias;
    uint64_t start, end; // the mapping that was last found to hold the probes; at first 0
};

// Looks at the places of `actions` (struct action), and takes any copied breakpoint out, as the
// kernel would have from the original. It reads the list of mappings only if that one has changed.
struct presence presence_check(struct presence_query *query, const GArray *actions);
