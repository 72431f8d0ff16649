// Finds where CPU leaves the straight line that it followed at lower loads, upwards and for good.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct load_point {
    double load, cpu;
};

struct knee_fit {
    size_t low, high;        // the last point on the line, and the first that is clearly above it
    double intercept, slope; // of the line
};

// `points` are sorted by load, and finite. False if there is no knee: one stray point is none, and
// nor is a line that flattens. Takes O(count^3), and is meant for a hundred points at the most.
bool knee_fit(const struct load_point *points, size_t count, struct knee_fit *fit);

static inline double knee_fit_line(const struct knee_fit *fit, double load)
{
    return fit->intercept + fit->slope * load;
}
