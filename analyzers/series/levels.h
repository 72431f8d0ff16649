// A series as a step function of time. Everything that reads readings goes through here, so that
// counters, multiplexing and a flight recording's thinning are dealt with once.
#pragma once

#include "analyzers/analysis.h"

// An array of these is sorted and disjoint; nothing is known of a gap. One is one observation.
struct level {
    int64_t start_ns, end_ns;
    double value;
    double weight; // for each nanosecond, in means: 1, or the denominator of a ratio
};

GArray *levels_new(void);

// False for another process's series, as when an imported table holds several runs.
bool levels_series_applies(const struct analysis *analysis, uint32_t series_id);

// Whether a counter is of nanoseconds.
bool levels_counts_time(const struct series *series);

// One series, over the whole file whatever range was loaded. A gauge's reading stands for the time
// since the one before. A counter gives its rate for each second, or for a counter of nanoseconds
// its rate in CPUs, scaled up for the time that it was multiplexed out. One that never counted has
// no levels, and nor has a series without times, or one that does not apply. The analysis owns the
// array.
const GArray *levels_of_series(struct analysis *analysis, uint32_t series_id);

// The sum of the series of one name, leaving out those with no levels. Never NULL.
const GArray *levels_of(struct analysis *analysis, const char *name);

// New levels: those of `a`, each changed by `mix`, which is given the mean of `b` over it. That is
// NAN where `b` is unknown; a level whose value becomes NAN, or whose weight 0, is left out.
GArray *levels_mix(const GArray *a, const GArray *b, void (*mix)(struct level *, double other));
// What `mix` may be. Only the first keeps a level where `other` is unknown.
void level_add(struct level *level, double other);
void level_subtract(struct level *level, double other); // never below 0
void level_divide(struct level *level, double other);   // weighted by `other`
void level_share(struct level *level, double other);    // of the two together, weighted by that

// New levels, each the median of itself and its neighbours.
GArray *levels_smooth(const GArray *levels);

// Sums over a span. O(log n), and linear in the levels that touch it.
struct level_sums {
    double weight, value; // weight x nanoseconds, and value times that
    double observations;  // a level that lies partly in the span counts in part
};
struct level_sums levels_sum(const GArray *levels, struct span span);

// These are NAN where nothing is known. `spans` is a set.
double levels_mean(const GArray *levels, struct span span);
// Of the levels that lie wholly in the span, if any do: one across its edge is partly of other
// time.
double levels_mean_inside(const GArray *levels, struct span span);
double levels_mean_over(const GArray *levels, const GArray *spans);
double levels_quantile(const GArray *levels, const GArray *spans, double share);

// The set of spans in which the levels are known.
GArray *levels_known(const GArray *levels);

// The set of episodes in which the levels stay above `limit`, short dips aside: each begins and
// ends above it, and its time above exceeds twice its time below by `least_ns`. O(n).
GArray *levels_above(const GArray *levels, double limit, int64_t least_ns);

static inline struct span level_span(const struct level *level)
{
    return (struct span){level->start_ns, level->end_ns};
}
