// The parts of a recording in which a picture keeps everything, since a reader will look there.
#pragma once

#include "schema/span.h"

// What is shown of a landmark: itself, with its own length on either side.
static inline struct span focus_around(struct span landmark)
{
    int64_t length_ns = span_length(landmark);
    return (struct span){landmark.start_ns - length_ns, landmark.end_ns + length_ns};
}

// A new set of spans that at most `budget` of `items` touch. It is around each of `landmarks` that
// the budget still allows, in their order. Both are of struct span; `items` are in any order, and
// an empty one is an instant. O(n log n) in the items.
GArray *focus_choose(const GArray *landmarks, const GArray *items, size_t budget);

// The position in the set of the first span that an item touches, or the set's length. O(log n).
size_t focus_find(const GArray *focus, struct span item);
