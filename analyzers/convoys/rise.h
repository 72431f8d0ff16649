// Whether a figure rises steadily, and not in one step or by chance.
#pragma once

#include "analyzers/thresholds.h"

struct rise {
    struct span span;
    double first, last; // the figure in the first and the last quarter
};

// `slices` has the figure for equal parts of `span`.
bool rise_test(const double slices[GROWTH_SLICES], struct span span, struct rise *rise);

// The part of `span` that is slice `index`.
struct span rise_slice(struct span span, size_t index);
