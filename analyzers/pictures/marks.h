// Time by stack, each amount at its own place, so that a flame graph of any range and any thread
// can be drawn. Where the marks are too many they are sampled again, except in the focus.
#pragma once

#include "schema/span.h"

// `ns` is spread evenly over the span. An empty span is an instant, as that of a sample.
struct mark {
    struct span span;
    int64_t ns;  // positive; or a count of events
    uint32_t id; // a stack or one of charges.h's CHARGE_ ids, until calls_new makes it a call
};

// The marks of one graph and one owner.
struct mark_series {
    uint32_t graph;
    uint32_t process_id, thread_id; // 0 for any that has no series of its own
    GArray *marks;                  // struct mark
    bool thinned;                   // outside the focus, one mark may stand for several
};

struct mark_series *mark_series_new(uint32_t graph, uint32_t process_id, uint32_t thread_id);
void mark_series_free(struct mark_series *series);
// The sum of its marks.
double mark_series_ns(const struct mark_series *series);

// Sorts the marks of `all` (struct mark_series) by start, and leaves about `limit` of them at most,
// or one a series. Returns the focus (see focus.h), which may take half of them.
//
// Elsewhere, marks that follow one another are replaced by one of them, drawn in proportion to its
// time, which gets the time of all. So each series keeps its total, and each stack its expected
// time. Graphs get equal numbers of marks, and a graph's series get them by the square root of
// their time. The result is the same on every run. O(n log n).
GArray *marks_thin(GPtrArray *all, const GArray *landmarks, size_t limit);
