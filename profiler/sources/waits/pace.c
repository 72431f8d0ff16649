#include "profiler/sources/waits/pace.h"

#include <math.h>

#define WINDOW_NS (500 * NS_PER_MS)
#define BURST_S 1.0
#define GRANT_AHEAD_S 0.2     // a late update must not bring the brake on
#define LEAST_SHARE 0.25      // of the rows, for shorter waits however many long ones there are
#define SAMPLE_SHARE (1. / 3) // of those, for samples
#define LOWERING_MARGIN 0.75
#define LEAST_SAMPLE_SHIFT 22 // 4 ms
#define MOST_SAMPLE_SHIFT 30
#define WAKER_PERIOD_NS (10 * NS_PER_MS)

#define BUCKETS_PER_S 250
#define LEAST_BUCKET_NS (10 * NS_PER_MS)
#define MOST_BUCKET_NS (LEAST_BUCKET_NS << 9)

// What each threshold would give, by the second.
struct demand {
    double rows[WAIT_STEPS];      // of waits under the ceiling
    double asleep_ns[WAIT_STEPS]; // in sleeps under the threshold
    double long_rows;
};

static struct demand demand_between(const struct wait_tally *from, const struct wait_tally *to,
                                    int64_t length_ns)
{
    const unsigned top = WAIT_STEPS - 1;
    double per_s = (double)NS_PER_S / (double)length_ns;
    struct demand demand = {.long_rows = (double)(to->waits[top] - from->waits[top]) * per_s};
    for (unsigned step = top; step-- > 0;)
        demand.rows[step] =
            demand.rows[step + 1] + (double)(to->waits[step] - from->waits[step]) * per_s;
    for (unsigned step = 0; step < top; step++)
        demand.asleep_ns[step + 1] =
            demand.asleep_ns[step] + (double)(to->asleep_ns[step] - from->asleep_ns[step]) * per_s;
    return demand;
}

static unsigned lowest_step(const struct demand *demand, double rows_per_s)
{
    unsigned step = 0;
    while (step + 1 < WAIT_STEPS && demand->rows[step] > rows_per_s * (step ? 1 - SAMPLE_SHARE : 1))
        step++;
    return step;
}

static unsigned lowest_shift(double asleep_ns, double rows_per_s)
{
    unsigned shift = LEAST_SAMPLE_SHIFT;
    while (shift < MOST_SAMPLE_SHIFT && ldexp(asleep_ns, -(int)shift) > rows_per_s * SAMPLE_SHARE)
        shift++;
    return shift;
}

static void raise_to_fit(struct pace *pace, const struct demand *demand, double rows_per_s)
{
    pace->step = MAX(pace->step, lowest_step(demand, rows_per_s));
    pace->settings.sample_shift =
        MAX(pace->settings.sample_shift, lowest_shift(demand->asleep_ns[pace->step], rows_per_s));
}

static void lower_to_fit(struct pace *pace, const struct demand *demand, double rows_per_s)
{
    pace->step = MIN(pace->step, lowest_step(demand, LOWERING_MARGIN * rows_per_s));
    pace->settings.sample_shift =
        MIN(pace->settings.sample_shift,
            lowest_shift(demand->asleep_ns[pace->step], LOWERING_MARGIN * rows_per_s));
}

static void fit_buckets(struct pace *pace, int64_t now_ns)
{
    __u64 *bucket_ns = &pace->settings.bucket_ns;
    int64_t length_ns = now_ns - pace->buckets_ns;
    double load = (double)pace->buckets * NS_PER_S / (double)length_ns / BUCKETS_PER_S;
    // All threads' buckets may end at once, so a rate shows only over a bucket's length.
    if (length_ns < (int64_t)*bucket_ns || (load < 2 && length_ns < WINDOW_NS))
        return;
    for (; load > 1 && *bucket_ns < MOST_BUCKET_NS; load /= 2)
        *bucket_ns *= 2;
    for (; load < LOWERING_MARGIN / 2 && *bucket_ns > LEAST_BUCKET_NS; load *= 2)
        *bucket_ns /= 2;
    pace->buckets = 0;
    pace->buckets_ns = now_ns;
}

static void grant(struct pace *pace, double rows_per_s)
{
    struct wait_settings *settings = &pace->settings;
    bool is_free = isinf(rows_per_s);
    settings->threshold_ns = wait_step_ns(pace->step);
    settings->waker_period_ns = is_free ? 0 : WAKER_PERIOD_NS;
    settings->granted_rows = is_free ? UINT64_MAX
                                     : pace->latest.charged_rows +
                                           (__u64)(pace->credit_rows + GRANT_AHEAD_S * rows_per_s);
}

void pace_init(struct pace *pace, double rows_per_s, int64_t now_ns)
{
    *pace = (struct pace){
        .settings = {.bucket_ns = LEAST_BUCKET_NS, .sample_shift = LEAST_SAMPLE_SHIFT},
        .credit_rows = BURST_S * rows_per_s,
        .updated_ns = now_ns,
        .window_ns = now_ns,
        .buckets_ns = now_ns};
    grant(pace, rows_per_s);
}

void pace_update(struct pace *pace, const struct wait_tally *tally, double rows_per_s,
                 int64_t now_ns)
{
    if (now_ns <= pace->updated_ns || isinf(rows_per_s))
        return;
    int64_t length_ns = now_ns - pace->updated_ns;
    double spare_per_s = MAX(rows_per_s - pace->long_rows_per_s, LEAST_SHARE * rows_per_s);
    pace->credit_rows =
        MIN(BURST_S * rows_per_s, pace->credit_rows + spare_per_s * (double)length_ns / NS_PER_S -
                                      (double)(tally->charged_rows - pace->latest.charged_rows));
    if (pace->credit_rows < 0) {
        const struct demand now = demand_between(&pace->latest, tally, length_ns);
        raise_to_fit(pace, &now, spare_per_s);
        pace->credit_rows = 0;
    }
    if (now_ns - pace->window_ns >= WINDOW_NS) {
        const struct demand lately = demand_between(&pace->window, tally, now_ns - pace->window_ns);
        if (pace->credit_rows > 0)
            lower_to_fit(pace, &lately, spare_per_s);
        pace->long_rows_per_s = lately.long_rows;
        pace->window = *tally;
        pace->window_ns = now_ns;
    }
    pace->latest = *tally;
    pace->updated_ns = now_ns;
    fit_buckets(pace, now_ns);
    grant(pace, rows_per_s);
}
