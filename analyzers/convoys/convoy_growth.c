// Whether a convoy gets worse as the recording goes on: see convoys.h.
#include "analyzers/convoys/convoys.h"
#include "schema/series_names.h"

#include <math.h>

#define RUN_GAP_NS (3 * NS_PER_MS / 2) // a sample or a switch may fall either side of a boundary

// For each slice, how many runs are under way on average; or with `lengths`, how long the run is
// that a moment in them falls in, which the many short runs of a busy lock do not hide.
static bool runs_grow(const GArray *times, struct span span, bool lengths, struct rise *growth)
{
    g_autoptr(GArray) runs = lock_times_runs(times, RUN_GAP_NS);
    double slices[GROWTH_SLICES];
    for (size_t i = 0; i < GROWTH_SLICES; i++) {
        struct span slice = rise_slice(span, i);
        double total_ns = 0, weighted = 0;
        for (guint n = 0; n < runs->len; n++) {
            const struct lock_run *run = &g_array_index(runs, struct lock_run, n);
            double part_ns =
                (double)run->ns * span_length(span_clip(run->span, slice)) / span_length(run->span);
            total_ns += part_ns;
            weighted += part_ns * (double)run->ns;
        }
        slices[i] = lengths ? weighted / MAX(total_ns, 1) : total_ns / MAX(span_length(slice), 1);
    }
    return rise_test(slices, span, growth);
}

// Time on a CPU also rises as a crowded host calms down, so it must rise with the time without one
// counted in as well.
static bool share_grows(const GArray *times, struct span span, struct rise *growth)
{
    double slices[GROWTH_SLICES] = {0};
    for (guint n = 0; n < times->len; n++) {
        const struct lock_time *time = &g_array_index(times, struct lock_time, n);
        for (size_t i = 0; i < GROWTH_SLICES; i++)
            slices[i] += (double)span_length(
                span_clip((struct span){time->start_ns, time->end_ns}, rise_slice(span, i)));
    }
    return rise_test(slices, span, growth) && runs_grow(times, span, false, growth);
}

// The holds of the function that held the lock longest in the episodes.
static GArray *leading_holds(const struct convoy *convoy, const struct recording *recording,
                             const GArray *holds)
{
    g_autoptr(Tally) stacks = lock_times_blame(convoy->holds);
    g_autoptr(GArray) sites = tally_sites(stacks, recording);
    GArray *leading = lock_times_new();
    for (guint i = 0; convoy->holds_are_seen && sites->len > 0 && i < holds->len; i++) {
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

void convoy_find_growth(struct convoy *convoy, const struct recording *recording,
                        const GArray *waits, const GArray *holds)
{
    struct span span = {
        onset_of(convoy, waits),
        g_array_index(convoy->episodes, struct episode, convoy->episodes->len - 1).end_ns};
    g_autoptr(GArray) leading = leading_holds(convoy, recording, holds);
    if (runs_grow(leading, span, true, &convoy->growth))
        convoy->growing = GROWING_HOLD_LENGTH;
    else if (share_grows(leading, span, &convoy->growth))
        convoy->growing = GROWING_HOLDING;
    else if (runs_grow(waits, span, true, &convoy->growth))
        convoy->growing = GROWING_WAIT_LENGTH;
    else if (share_grows(waits, span, &convoy->growth))
        convoy->growing = GROWING_WAITING;
}

bool convoy_find_long_growth(const struct recording *recording, struct rise *rise)
{
    double slices[GROWTH_SLICES] = {0};
    int64_t slice_ns = span_length(recording->range) / GROWTH_SLICES;
    static const char *const names[] = {SERIES_SUMMARY "spin", SERIES_SUMMARY "lock"};
    for (size_t n = 0; slice_ns > 0 && n < G_N_ELEMENTS(names); n++) {
        // Old readings are thinned, so each counts for the time since the one before.
        double sums[GROWTH_SLICES] = {0};
        int64_t previous_ns = recording->header.start_ns;
        for (size_t i = 0; i < recording->reading_count; i++) {
            const struct reading *reading = &recording->readings[i];
            if (!g_str_equal(recording->series[reading->series_id].name, names[n]) ||
                isnan(reading->value))
                continue;
            for (size_t s = 0; s < GROWTH_SLICES; s++)
                sums[s] += reading->value *
                           span_length(span_clip(rise_slice(recording->range, s),
                                                 (struct span){previous_ns, reading->time_ns}));
            previous_ns = reading->time_ns;
        }
        for (size_t s = 0; s < GROWTH_SLICES; s++)
            slices[s] += sums[s] / slice_ns;
    }
    return rise_test(slices, recording->range, rise) && rise->last >= EPISODE_LEAST_WAITERS;
}
