// What each thread of a process or a group was doing at each moment. docs/verdict.md defines the
// kinds of time, and timeline.c says how each is known.
#pragma once

#include "analyzers/timeline/knowledge.h"
#include "analyzers/timeline/stops.h"
#include "analyzers/timeline/waiting.h"

// A group's has the lanes and stops of all its processes, and its sets are the unions of theirs.
struct timeline {
    struct span span;   // as analysis_span gives it
    struct lane *lanes; // by thread id
    size_t lane_count;
    GArray *stops;   // struct stop, of both scopes, by start
    GArray *stopped; // the set of spans of KIND_STW
    // By kind. KIND_WORKING and KIND_IDLE are known where switches or long waits are.
    struct knowledge known[KIND_COUNT];
    struct knowledge pauses; // of either scope
    int64_t period_ns;       // the longest time between clock samples; 0 if there are none
    GArray *wakeups;         // the set of spans in which a sleep ends exactly when it was woken
    // In a window shorter than this, estimated waits may be misplaced by over a tenth of it.
    int64_t blur_ns;
    struct span *hulls; // private
};

// Never NULL. Linear in its processes' rows.
const struct timeline *timeline_of(struct analysis *analysis);

// The locks of the whole recording, since its processes may share them. Never NULL.
const struct waiting *timeline_waiting(struct analysis *analysis);

// Whether it has pauses, or can tell that there were none.
static inline bool timeline_knows_pauses(const struct timeline *timeline)
{
    return timeline->pauses.covered->len > 0 || timeline->stops->len > 0;
}

// How long a stretch must seem to count as lasting `length_ns`: longer than that, if it is
// `sampled` and the samples are far apart.
int64_t timeline_surely_ns(const struct timeline *timeline, bool sampled, int64_t length_ns);

// NULL if the thread is not one of its own. O(log n).
const struct lane *timeline_lane(const struct timeline *timeline, uint32_t thread_id);

// A new array of the lanes (const struct lane) whose threads lived during `span`, in order. It
// costs nothing for the threads that came and went at other times.
GPtrArray *timeline_lanes_in(const struct timeline *timeline, struct span span);
