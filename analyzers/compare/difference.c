#include "analyzers/compare/difference.h"

#include <math.h>

#define LEAST_VALUES 4

void spread_add(struct spread *spread, double value)
{
    if (isnan(value))
        return;
    spread->count++;
    spread->sum += value;
    spread->sum_of_squares += value * value;
}

void spread_merge(struct spread *spread, struct spread more)
{
    spread->count += more.count;
    spread->sum += more.sum;
    spread->sum_of_squares += more.sum_of_squares;
}

double spread_mean(struct spread spread)
{
    return spread.count ? spread.sum / spread.count : NAN;
}

static double squared_deviations(struct spread spread)
{
    return fmax(0, spread.sum_of_squares - spread.sum * spread.sum / spread.count);
}

// Student's t for 99%, two-sided: a curve fitted to the table, within 1% from 3 degrees up.
static double critical_t(double degrees)
{
    return 2.576 + 4.9 / degrees + 8.4 / pow(degrees, 2) + 18.5 / pow(degrees, 3);
}

double difference_noise(struct spread before, struct spread after)
{
    double m = before.count, n = after.count;
    if (fmin(m, n) < LEAST_VALUES)
        return NAN;
    // Welch's estimate alone would trust a short run that happened to miss the long one's rare
    // stalls, and the pooled one alone would let a long, calm run hide a short one's unrest.
    double a = squared_deviations(before), b = squared_deviations(after);
    double welch = a / (m - 1) / m + b / (n - 1) / n;
    double pooled = (a + b) / (m + n - 2) * (1 / m + 1 / n);
    return critical_t(fmin(m, n) - 1) * sqrt(fmax(welch, pooled));
}
