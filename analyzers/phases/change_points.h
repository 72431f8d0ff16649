// Divides a span of time where some measures change, and stay changed.
#pragma once

#include "analyzers/series/measures.h"

// Equal parts of a span, but for the last, which takes the remainder.
struct bins {
    struct span span;
    int64_t width_ns;
    size_t count;
};

// Of 50 ms, or wider where that would make thousands. `span` is not empty.
struct bins bins_for(struct span span);
struct span bins_span(const struct bins *bins, size_t index);

// The bin of an instant in the span.
static inline size_t bins_index(const struct bins *bins, int64_t time_ns)
{
    return MIN((size_t)((time_ns - bins->span.start_ns) / bins->width_ns), bins->count - 1);
}

// The instants (int64_t, rising) at which a new phase begins, the first phase aside. `measures` is
// of struct measure. A change must be as great as its measure asks, and stand far out of the
// variation on both of its sides, so that noise and quick rhythms give none.
GArray *change_points_find(const GArray *measures, const struct bins *bins);
