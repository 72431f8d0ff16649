// A lane is built in layers: the scheduler's states first, and over them what rows and samples
// say that the thread was doing. Only the timeline uses this.
#pragma once

#include "analyzers/timeline/timeline.h"

// What the layers of all of a process's lanes are made from. The arrays are sets of spans.
struct layer_sources {
    const struct row_index *index;
    struct span span;
    const uint8_t *waits;             // from waiting_classify
    const GArray *switches;           // where switch rows are whole
    const GArray *unwoken;            // the part of that with no wake-ups
    int64_t switches_since_ns;        // see row_index_covered_since
    const GArray *stopped;            // probed and logged pauses
    const GArray *probed[KIND_COUNT]; // where rows tell of a kind, so that stacks must not
    const GArray *sampled_pauses;     // where frames of ROLE_PAUSE are KIND_STW
    struct rows throttles;            // the process's
};

GArray *segments_new(void);

// Appends a segment, or lengthens the last one if that differs in nothing else. It sets `kind`.
void segments_push(GArray *segments, struct segment segment);

// Appends the part of a mark that lies in `bounds` and after the marks before it.
void segments_push_mark(GArray *marks, struct span bounds, struct segment mark);

// The KIND_BITs that a stack's frames tell of.
uint32_t kinds_of_roles(uint32_t roles);

// Lays `marks`, which are segments too, over `*segments`. A mark adds its kinds to those beneath
// it. One that is ACTIVITY_RUNNING comes from a sample, and leaves a sleep alone; one that is
// ACTIVITY_RUNNABLE ends a sleep early. KIND_FROZEN shares a segment with no other. Linear.
void segments_overlay(GArray **segments, const GArray *marks);

// The thread's time running, runnable, throttled and asleep, with the stack of each wait.
GArray *schedule_segments(const struct layer_sources *sources, uint32_t thread_id);

// Lays the thread's stall rows over its segments.
void layer_stalls(const struct layer_sources *sources, uint32_t thread_id, GArray **segments);

// Likewise its samples. Each stands for the thread's time on a CPU since the one before.
void layer_samples(const struct layer_sources *sources, uint32_t thread_id, GArray **segments);
