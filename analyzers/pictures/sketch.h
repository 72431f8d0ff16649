// The timeline reduced to what can be drawn: whole if it is small, else with its short segments
// mixed together, least of all around the places that a reader will look at.
#pragma once

#include "analyzers/timeline/timeline.h"

// One segment, or several in a row. What its kinds do not add up to is unknown.
struct piece {
    struct span span;
    int64_t kind_ns[KIND_COUNT];
};

struct strip {
    uint32_t thread_id;
    GArray *pieces; // struct piece: sorted and disjoint
};

struct sketch {
    GArray *strips;      // struct strip, by thread id
    size_t thread_count; // of which the span shows anything, with a strip or not
};

struct sketch_limits {
    size_t strips; // the threads that stalled most are kept, then the busiest
    size_t pieces; // in all strips together
};

// `span` is not empty, and `landmarks` is as landmarks_find gives it. Half of the pieces may go to
// them, in their order. The limit holds unless it is below a few pieces a strip. Reads the span's
// segments a few times.
struct sketch *sketch_new(const struct timeline *timeline, struct span span,
                          const GArray *landmarks, struct sketch_limits limits);
void sketch_free(struct sketch *sketch);
typedef struct sketch Sketch;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sketch, sketch_free)
