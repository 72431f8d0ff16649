#include "analyzers/compare/difference.h"

#include <math.h>

#define LEAST_BLOCKS 4

void spread_add(struct spread *spread, double value)
{
    if (isnan(value))
        return;
    spread->count++;
    spread->sum += value;
    spread->sum_of_squares += value * value;
}

double spread_mean(struct spread spread)
{
    return spread.count ? spread.sum / spread.count : NAN;
}

static double squared_deviations(struct spread spread)
{
    return fmax(0, spread.sum_of_squares - spread.sum * spread.sum / spread.count);
}

bool tolerance_exceeded(struct tolerance tolerance, double a, double b)
{
    return fabs(a - b) >= tolerance.amount && fmax(a, b) >= tolerance.ratio * fmin(a, b);
}

// Student's t for 99%, two-sided: a curve fitted to the table, within 1% from 3 degrees up.
static double critical_t(double degrees)
{
    return 2.576 + 4.9 / degrees + 8.4 / pow(degrees, 2) + 18.5 / pow(degrees, 3);
}

struct difference difference_test(struct spread before, struct spread after,
                                  struct tolerance tolerance)
{
    double m = before.count, n = after.count;
    if (fmin(m, n) < LEAST_BLOCKS)
        return (struct difference){SHIFT_UNKNOWN, NAN};
    // Welch's estimate alone would trust a short run that happened to miss the long one's rare
    // stalls, and the pooled one alone would let a long, calm run hide a short one's unrest.
    double a = squared_deviations(before), b = squared_deviations(after);
    double welch = a / (m - 1) / m + b / (n - 1) / n;
    double pooled = (a + b) / (m + n - 2) * (1 / m + 1 / n);
    double noise = critical_t(fmin(m, n) - 1) * sqrt(fmax(welch, pooled));

    double from = spread_mean(before), to = spread_mean(after);
    if (!tolerance_exceeded(tolerance, from, to))
        return (struct difference){SHIFT_NONE, noise};
    if (fabs(to - from) <= noise)
        return (struct difference){SHIFT_DOUBTFUL, noise};
    return (struct difference){to < from ? SHIFT_DOWN : SHIFT_UP, noise};
}
