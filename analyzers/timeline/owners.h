// Who had a lock that names its owner, as CPython's GIL does. Each sample of a thread says whether
// it had the lock, so this takes no wake-up, and holds for waits that are too short for rows.
#pragma once

#include "analyzers/timeline/timeline.h"

struct tenure {
    int64_t start_ns, end_ns;
    uint32_t thread_id, stack_id;
    const struct segment *segment; // of its lane, if it was off the CPU; else NULL
    int64_t unbroken_ns;           // of the run of this thread's tenures that it is part of
};

// struct tenure, sorted and disjoint, for one of waiting.locks. NULL unless it `names_owner`.
// Linear in the samples, once.
const GArray *owners_of(struct analysis *analysis, uint32_t lock);

// The name of one of waiting.locks in a process that waited for it, or NULL.
const char *lock_name_of(struct analysis *analysis, uint32_t process_id, uint32_t lock);
