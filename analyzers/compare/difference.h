// Whether two sets of values differ by enough to matter, and by more than they vary.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// The values that a figure took, in equal blocks of time or in whole runs. Begin with {0}.
struct spread {
    size_t count;
    double sum, sum_of_squares;
};

// A NAN is left out.
void spread_add(struct spread *spread, double value);
void spread_merge(struct spread *spread, struct spread more);
// NAN if it is empty.
double spread_mean(struct spread spread);

// Half the 99% confidence interval of the difference of two means, by Student's t. NAN if either
// has fewer than four values. O(1).
double difference_noise(struct spread before, struct spread after);

// A least difference, both in a figure's unit and as a ratio.
struct tolerance {
    double amount, ratio;
};

// Whether `high` is that far above `low`, which is not negative. False if either is NAN.
static inline bool tolerance_exceeded(struct tolerance tolerance, double low, double high)
{
    return high - low >= tolerance.amount && high >= tolerance.ratio * low;
}

// The same, whichever is the greater.
static inline bool tolerance_parts(struct tolerance tolerance, double a, double b)
{
    return tolerance_exceeded(tolerance, a, b) || tolerance_exceeded(tolerance, b, a);
}
