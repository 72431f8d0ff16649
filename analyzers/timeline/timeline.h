// What each thread of one process was doing at each moment. docs/analysis.md has the rules.
#pragma once

#include "analyzers/analysis.h"

enum activity { ACTIVITY_UNKNOWN, ACTIVITY_RUNNING, ACTIVITY_RUNNABLE, ACTIVITY_ASLEEP };
extern const char *const activity_names[];

struct segment {
    int64_t start_ns, end_ns;
    uint64_t address;  // for KIND_SPIN and KIND_LOCK, the lock; 0 if unknown
    uint32_t stack_id; // 0 if unknown, and for KIND_WORKING, whose stacks are in the samples
    uint16_t kinds;    // the KIND_BIT of all that fit: an assist that was preempted has two
    uint8_t kind;      // enum kind: the first of them
    uint8_t activity;  // enum activity. KIND_IDLE while running is busy-waiting, or spare GC work
};

// One thread's segments: sorted, disjoint and not empty. Nothing is known of a gap.
//
// They tell what the thread did inside pauses too, and so never have KIND_STW, which is kept once
// for all threads in timeline.stopped. timeline_segments puts the two together.
struct lane {
    uint32_t thread_id;
    struct span life; // of the thread, whatever the range
    GArray *segments; // struct segment
    uint32_t kinds;   // of all its segments
};

// Where a kind of time would have been seen, and how well.
struct knowledge {
    GArray *covered;        // a set of spans; empty if the kind was not examined
    enum evidence evidence; // the weakest in it
    bool sampled;           // some of it is too coarse for short windows
};

// A pause, clipped to the process's part of the range. Rows of one scope that overlap are joined.
struct stop {
    int64_t start_ns, end_ns;
    struct span sync;   // inside it; both ends are NONE if unknown
    uint32_t thread_id; // that began it; 0 if unknown
    uint32_t stack_id;
    enum scope scope;
    bool sampled;               // it was told from stacks
    bool sync_goes_on;          // the range ends before the last thread has stopped
    bool began_before, goes_on; // the part that is known, with no row to say by how much
    const char *cause;          // may be NULL
};

struct timeline {
    struct span span; // the process's part of the range
    struct lane *lanes;
    size_t lane_count;
    GArray *stops;   // struct stop, of both scopes, by start
    GArray *stopped; // the set of spans of KIND_STW
    // By kind. KIND_WORKING and KIND_IDLE are known where switches are.
    struct knowledge known[KIND_COUNT];
    struct knowledge pauses; // of either scope
    int64_t period_ns;       // the longest time between clock samples; 0 if there are none
    GArray *wakeups;         // the set of spans in which a sleep ends exactly when it was woken
    struct span *hulls;      // private
};

// Never NULL. Linear in the process's rows.
const struct timeline *timeline_of(struct analysis *analysis);

// Replaces the contents of `segments` (struct segment) with a lane's segments in `span`, clipped to
// it, with KIND_STW wherever the world was stopped in the thread's life. Linear in what it returns,
// after a search.
void timeline_segments(const struct timeline *timeline, const struct lane *lane, struct span span,
                       GArray *segments);

// How long a stretch must seem to count as lasting `length_ns`: longer than that, if it is
// `sampled` and the samples are far apart.
int64_t timeline_surely_ns(const struct timeline *timeline, bool sampled, int64_t length_ns);

// NULL if the thread is not the process's. O(log n).
const struct lane *timeline_lane(const struct timeline *timeline, uint32_t thread_id);

// A new array of the lanes (const struct lane) whose threads lived during `span`, in order. It
// costs nothing for the threads that came and went at other times.
GPtrArray *timeline_lanes_in(const struct timeline *timeline, struct span span);

// The first of a lane's segments that ends after `time_ns`, or their count. O(log n).
size_t lane_seek(const struct lane *lane, int64_t time_ns);

// A lane's segment by its position, if there is one and it begins before `before_ns`; else NULL.
static inline const struct segment *lane_segment(const struct lane *lane, size_t i,
                                                 int64_t before_ns)
{
    const struct segment *all = (const struct segment *)lane->segments->data;
    return i < lane->segments->len && all[i].start_ns < before_ns ? &all[i] : NULL;
}

static inline struct span stop_span(const struct stop *stop)
{
    return (struct span){stop->start_ns, stop->end_ns};
}

static inline struct span segment_span(const struct segment *segment)
{
    return (struct span){segment->start_ns, segment->end_ns};
}
