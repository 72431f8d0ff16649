// Pauses reduced to what can be drawn.
#pragma once

#include "analyzers/timeline/timeline.h"

// One pause, or several in a row.
struct peak {
    const struct stop *stop; // the longest
    size_t count;
    struct span hull; // from the first one's start to the last end
};

// A new array of about `limit` peaks at most, in time order, for the `stops` that touch `span`.
// Where they are too many, those in the focus (see focus.h) stay apart, and the rest are joined in
// even slices of time. It borrows the stops.
GArray *peaks_find(const GArray *stops, struct span span, const GArray *landmarks, size_t limit);

// A process's part of a limit for all of `subject`, by the number of its pauses. At least 1.
size_t peaks_share(struct analysis *process, struct analysis *subject, size_t limit);
