// Whether a figure differs between two runs by more than it varies within them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// The values that a figure took in equal blocks of one run. Begin with {0}.
struct spread {
    size_t count;
    double sum, sum_of_squares;
};

// A NAN is left out.
void spread_add(struct spread *spread, double value);
// NAN if it is empty.
double spread_mean(struct spread spread);

// Runs differ in ways that no one of them shows, such as the host's load and the layout of memory.
// So a difference must also be this great, both in the figure's unit and as a ratio.
struct tolerance {
    double amount, ratio;
};

// False if either is NAN. The values are not negative.
bool tolerance_exceeded(struct tolerance tolerance, double a, double b);

enum shift {
    SHIFT_UNKNOWN,  // too few blocks to tell
    SHIFT_NONE,     // within the tolerance
    SHIFT_DOUBTFUL, // beyond the tolerance, but within the noise
    SHIFT_DOWN,
    SHIFT_UP,
};

struct difference {
    enum shift shift;
    double noise; // half the 99% confidence interval of the difference of the means; NAN if unknown
};

// A two-sided t test on the blocks. O(1).
struct difference difference_test(struct spread before, struct spread after,
                                  struct tolerance tolerance);
