// Whether a convoy gets worse as the recording goes on: see convoys.h.
//
// The figures that may grow are the length of the leading holder's holds, its share of the time,
// the length of waits, and the number of waiters. The share and the number must rise both with and
// without the time spent waiting for a CPU. In a flight recording the same test is made of the
// series summary.spin and summary.lock, over its whole length.
#include "analyzers/convoys/convoys.h"

#include "analyzers/series/levels.h"
#include "schema/series_names.h"

#include <math.h>

// A sample or a switch may fall either side of a boundary.
#define RUN_GAP_PERIODS 1.5
// Two holds that samples join into one run are twice as long, and are no accident.
#define OUTLIER_RATIO 3

// For each slice, from the runs that touch it.
struct run_slices {
    double length_ns[GROWTH_SLICES]; // of the run that a moment falls in, which the many short runs
                                     // of a busy lock do not hide
    double count[GROWTH_SLICES];     // how many are under way on average
};

// One run may be long by accident, as when a hypervisor takes the CPU. If a slice's longest run is
// far beyond all the others, it counts as only as long as the second.
static int64_t length_limit_ns(const GArray *runs, struct span slice)
{
    int64_t longest_ns = 0, second_ns = 0;
    for (guint n = 0; n < runs->len; n++) {
        const struct lock_run *run = &g_array_index(runs, struct lock_run, n);
        if (span_length(span_clip(run->span, slice)) == 0)
            continue;
        second_ns = MAX(second_ns, MIN(longest_ns, run->ns));
        longest_ns = MAX(longest_ns, run->ns);
    }
    return second_ns > 0 && longest_ns > OUTLIER_RATIO * second_ns ? second_ns : longest_ns;
}

static struct run_slices slice_runs(const GArray *times, struct span span, int64_t gap_ns)
{
    g_autoptr(GArray) runs = lock_times_runs(times, gap_ns);
    struct run_slices slices;
    for (size_t i = 0; i < GROWTH_SLICES; i++) {
        struct span slice = rise_slice(span, i);
        int64_t limit_ns = length_limit_ns(runs, slice);
        double total_ns = 0, weighted = 0;
        for (guint n = 0; n < runs->len; n++) {
            const struct lock_run *run = &g_array_index(runs, struct lock_run, n);
            double part_ns =
                (double)run->ns * span_length(span_clip(run->span, slice)) / span_length(run->span);
            total_ns += part_ns;
            weighted += part_ns * (double)MIN(run->ns, limit_ns);
        }
        slices.length_ns[i] = weighted / MAX(total_ns, 1);
        slices.count[i] = total_ns / MAX(span_length(slice), 1);
    }
    return slices;
}

// With the time without a CPU counted in, which runs leave out.
static bool total_grows(const GArray *times, struct span span)
{
    double slices[GROWTH_SLICES] = {0};
    for (guint n = 0; n < times->len; n++) {
        const struct lock_time *time = &g_array_index(times, struct lock_time, n);
        for (size_t i = 0; i < GROWTH_SLICES; i++)
            slices[i] += (double)span_length(
                span_clip((struct span){time->start_ns, time->end_ns}, rise_slice(span, i)));
    }
    return rise_test(slices, span, &(struct rise){0});
}

// Returns `by_length`, `by_count` or GROWING_NOTHING.
static enum growing what_grows(const GArray *times, struct span span, int64_t gap_ns,
                               enum growing by_length, enum growing by_count, struct rise *growth)
{
    const struct run_slices slices = slice_runs(times, span, gap_ns);
    if (!lock_times_are_estimated(times) && rise_test(slices.length_ns, span, growth))
        return by_length;
    // Time on a CPU also rises as a crowded host calms down.
    return rise_test(slices.count, span, growth) && total_grows(times, span) ? by_count
                                                                             : GROWING_NOTHING;
}

// The holds of the function that held the lock longest in the episodes.
static GArray *leading_holds(const struct convoy *convoy, const struct recording *recording,
                             const GArray *holds)
{
    g_autoptr(Tally) stacks = lock_times_blame(convoy->holds);
    g_autoptr(GArray) sites = tally_sites(stacks, recording);
    GArray *leading = lock_times_new();
    for (guint i = 0; convoy->holder_evidence != HOLDER_LIKELY && sites->len > 0 && i < holds->len;
         i++) {
        const struct lock_time *hold = &g_array_index(holds, struct lock_time, i);
        if (stack_site(recording, hold->stack_id) == g_array_index(sites, struct share, 0).id)
            g_array_append_vals(leading, hold, 1);
    }
    return leading;
}

// A few stray waits long before a convoy that sets in at once must not pass for its slow beginning.
static int64_t onset_of(const struct convoy *convoy, const GArray *waits)
{
    const struct lock_time *wait = (const struct lock_time *)waits->data,
                           *last = wait + waits->len - 1;
    for (int64_t sum_ns = 0; wait < last; wait++) {
        sum_ns += wait->end_ns - wait->start_ns;
        if (sum_ns >= GROWTH_ONSET_SHARE * convoy->wasted_ns)
            break;
    }
    return wait->start_ns;
}

void convoy_find_growth(struct convoy *convoy, struct analysis *analysis, const GArray *waits,
                        const GArray *holds)
{
    struct span span = {
        onset_of(convoy, waits),
        g_array_index(convoy->episodes, struct episode, convoy->episodes->len - 1).end_ns};
    int64_t gap_ns = (int64_t)(RUN_GAP_PERIODS * MAX(timeline_of(analysis)->period_ns, NS_PER_MS));
    g_autoptr(GArray) leading = leading_holds(convoy, analysis->recording, holds);
    convoy->growing =
        what_grows(leading, span, gap_ns, GROWING_HOLD_LENGTH, GROWING_HOLDING, &convoy->growth);
    if (convoy->growing == GROWING_NOTHING)
        convoy->growing =
            what_grows(waits, span, gap_ns, GROWING_WAIT_LENGTH, GROWING_WAITING, &convoy->growth);
}

// A series that is unknown in some slice is left out, or its coming into sight would be a rise.
static void add_means(const GArray *levels, struct span span, double slices[GROWTH_SLICES])
{
    double means[GROWTH_SLICES];
    for (size_t i = 0; i < GROWTH_SLICES; i++) {
        means[i] = levels_mean(levels, rise_slice(span, i));
        if (isnan(means[i]))
            return;
    }
    for (size_t i = 0; i < GROWTH_SLICES; i++)
        slices[i] += means[i];
}

bool convoy_find_long_growth(struct analysis *analysis, struct rise *rise)
{
    struct span span = analysis->recording->range;
    double slices[GROWTH_SLICES] = {0};
    add_means(levels_of(analysis, SERIES_SUMMARY "spin"), span, slices);
    add_means(levels_of(analysis, SERIES_SUMMARY "lock"), span, slices);
    return rise_test(slices, span, rise) && rise->last >= EPISODE_LEAST_WAITERS;
}
