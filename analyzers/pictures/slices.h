// Cuts a range of time into slices, so that a picture of it has a size of its own choosing.
#pragma once

#include "schema/span.h"

// Slices are given by their edges: a GArray of int64_t, rising from the range's start to its end.
//
// `whole` is not empty, and is cut into `count` even slices, or into nanoseconds if it is too
// short. Both ends of each of `landmarks` (struct span, in any order and perhaps outside) are edges
// too.
GArray *slices_even(struct span whole, size_t count, const GArray *landmarks);

// As slices_even, with edges that are slices_step_ns apart around each landmark (see focus.h).
GArray *slices_focused(struct span whole, size_t count, const GArray *landmarks);

// A power of two, so that landmarks that lie together share their edges.
int64_t slices_step_ns(struct span landmark);

// The slice that holds `time_ns`: the first or the last if it is outside. O(log n).
size_t slices_find(const GArray *edges, int64_t time_ns);

static inline struct span slices_at(const GArray *edges, size_t slice)
{
    return (struct span){g_array_index(edges, int64_t, slice),
                         g_array_index(edges, int64_t, slice + 1)};
}
