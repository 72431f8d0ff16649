// The tree of calls that all flame graphs share, in which frames that read alike are one call.
#pragma once

#include "analyzers/pictures/marks.h"
#include "schema/recording.h"

// Call 0 is the root, and has no symbol.
struct call {
    uint32_t parent;    // a lower index
    uint32_t symbol_id; // canonical, or one of charges.h's CHARGE_ ids
};

struct calls {
    GArray *list;       // struct call
    double least_share; // no call that was left out had more of its graph's time; 0 if none was
};

struct call_limits {
    size_t calls, name_bytes;
};

// Makes the id of each mark in `all` (struct mark_series) an index in the list. Past the limits,
// the calls that matter least to their series, or to a span of `focus`, are counted with their
// callers. A call that is kept has its true total. O(n log n) in the recording's stacks.
struct calls calls_new(const struct recording *recording, GPtrArray *all, const GArray *focus,
                       struct call_limits limits);
