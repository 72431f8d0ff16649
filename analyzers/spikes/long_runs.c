// If nearly all ordinary turns are spent in that same function, samples cannot tell. A run then
// counts only if it fills the time between two sleeps, is worth many usual turns, and the thread
// was mostly idle beside it. A burst of that many queued jobs looks the same.
#include "analyzers/spikes/long_runs.h"

#include "analyzers/ranges.h"
#include "analyzers/tally.h"
#include "analyzers/thresholds.h"

#include <math.h>

// A run is compared with as many samples on either side, and with no fewer than this.
enum { LEAST_NEIGHBOURS = 30 };
// A cut stack with fewer frames in user space might be under any function.
enum { LEAST_FRAMES = 4 };
// A sample of a short sleep shows that the thread is making such sleeps for this long.
#define NAPPING_NS (50 * NS_PER_MS)

// A sample of the thread away from home: of the clock, or of a sleep too short for a row.
struct sighting {
    int64_t time_ns, weight_ns;
    uint32_t stack_id;
    uint32_t stumps; // how many of the thread's, up to this one, have a stack cut that short
    bool follows;    // it is not known to have been home since the one before
};

// Of one function, in the present thread.
struct streak {
    uint32_t thread_id;
    uint32_t first, end; // the latest sightings in a row that had it
    uint32_t count;      // all that had it, but for stumps
    bool is_at_home;
};

// Sightings in a row that had one function.
struct run {
    uint32_t first, end, symbol_id;
};

struct long_runs {
    const struct row_index *index;
    struct streak *streaks; // by canonical symbol
    GArray *symbols;

    const struct lane *lane;
    const struct habit *habit;
    const GArray *away;
    GArray *sightings, *candidates;
};

struct long_runs *long_runs_new(const struct row_index *index)
{
    struct long_runs *runs = g_new(struct long_runs, 1);
    *runs = (struct long_runs){index, g_new0(struct streak, index->recording->symbol_count),
                               g_array_new(false, false, sizeof(uint32_t)),
                               .sightings = g_array_new(false, false, sizeof(struct sighting)),
                               .candidates = g_array_new(false, false, sizeof(struct run))};
    return runs;
}

void long_runs_free(struct long_runs *runs)
{
    g_array_unref(runs->symbols);
    g_array_unref(runs->sightings);
    g_array_unref(runs->candidates);
    g_free(runs->streaks);
    g_free(runs);
}

static const struct sighting *sighting_at(const struct long_runs *runs, size_t i)
{
    return &g_array_index(runs->sightings, struct sighting, i);
}

// The time in `span` for which it rested, leaving out estimates if `surely`.
static int64_t rest_ns(const struct lane *lane, struct span span, bool surely)
{
    int64_t total_ns = 0;
    const struct segment *segment;
    for (size_t i = lane_seek(lane, span.start_ns); (segment = lane_segment(lane, i, span.end_ns));
         i++)
        if (segment_rests(segment) && !(surely && segment->estimated))
            total_ns += span_length(span_clip(segment_span(segment), span));
    return total_ns;
}

// The thread's clock samples and those of its short sleeps, in time order.
static GArray *merged_samples(const struct long_runs *runs)
{
    const struct recording *recording = runs->index->recording;
    const struct thread_rows *rows = &runs->index->threads[runs->lane->thread_id];
    GArray *merged = g_array_new(false, false, sizeof(uint32_t));
    size_t clock = 0;
    for (size_t i = 0; i < rows->other_samples.count && runs->lane->has_estimates; i++) {
        uint32_t row = rows->other_samples.at[i];
        const struct sample *sample = row_index_sample(recording, rows->other_samples, i);
        if (recording->events[sample->event_id].kind != EVENT_ASLEEP || sample->weight <= 0)
            continue;
        while (clock < rows->clock_samples.count && rows->clock_samples.at[clock] < row)
            g_array_append_val(merged, rows->clock_samples.at[clock++]);
        g_array_append_val(merged, row);
    }
    if (clock < rows->clock_samples.count)
        g_array_append_vals(merged, rows->clock_samples.at + clock,
                            rows->clock_samples.count - clock);
    return merged;
}

// A new set of the stacks at which it slept away from home.
static GHashTable *stacks_away(const struct lane *lane)
{
    GHashTable *stacks = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        if (segment->estimated && segment->activity == ACTIVITY_ASLEEP && !segment_rests(segment))
            g_hash_table_add(stacks, GUINT_TO_POINTER(segment->stack_id));
    }
    return stacks;
}

static bool is_stump(const struct recording *recording, uint32_t stack_id)
{
    if (recording->stacks[stack_id].mark != STACK_CUT)
        return false;
    int frames = 0;
    for (uint32_t id = stack_in_user_space(recording, stack_id); id && frames < LEAST_FRAMES;
         id = recording->stacks[id].parent_id)
        frames++;
    return frames < LEAST_FRAMES;
}

static uint32_t stumps_in(const struct long_runs *runs, size_t first, size_t end)
{
    return (end ? sighting_at(runs, end - 1)->stumps : 0) -
           (first ? sighting_at(runs, first - 1)->stumps : 0);
}

static void gather_sightings(struct long_runs *runs, const GArray *dated)
{
    g_autoptr(GArray) rows = merged_samples(runs);
    g_autoptr(GHashTable) naps = stacks_away(runs->lane);
    const struct sample *last = NULL;
    int64_t napping_until_ns = INT64_MIN;
    size_t next_away = 0;
    g_array_set_size(runs->sightings, 0);
    for (guint i = 0; i < rows->len; i++) {
        const struct sample *sample = row_index_sample(
            runs->index->recording, (struct rows){(uint32_t *)rows->data, rows->len}, i);
        bool is_sleep = !runs->index->clock_events[sample->event_id];
        if (!sample->stack_id || sample->time_ns == NONE)
            continue;
        if (is_sleep && !g_hash_table_contains(naps, GUINT_TO_POINTER(sample->stack_id))) {
            last = NULL;
            continue;
        }
        napping_until_ns = is_sleep ? sample->time_ns + NAPPING_NS : napping_until_ns;
        struct sighting sighting = {sample->time_ns, CLAMP(sample->weight, 0, NS_PER_S),
                                    sample->stack_id};
        sighting.stumps = stumps_in(runs, 0, runs->sightings->len) +
                          is_stump(runs->index->recording, sample->stack_id);
        if (last) {
            struct span gap = {last->time_ns, sample->time_ns};
            int64_t unsure_ns =
                span_length(gap) - ranges_overlap_in_turn(runs->away, &next_away, gap);
            bool is_dated = gap.end_ns > napping_until_ns && ranges_contain(dated, gap.end_ns);
            sighting.follows = unsure_ns == 0 ||
                               (!is_dated && unsure_ns / 3 <= MAX(last->weight, sample->weight) &&
                                rest_ns(runs->lane, gap, true) == 0);
        }
        g_array_append_val(runs->sightings, sighting);
        last = sample;
    }
}

// Reads a stack's functions in user space into `runs->symbols`.
static const uint32_t *read_symbols(struct long_runs *runs, uint32_t stack_id)
{
    const struct recording *recording = runs->index->recording;
    recording_stack_symbols(recording, stack_in_user_space(recording, stack_id), runs->symbols);
    uint32_t *ids = (uint32_t *)runs->symbols->data;
    for (guint i = 0; i < runs->symbols->len; i++)
        ids[i] = recording->symbols[ids[i]].canonical;
    return ids;
}

static struct streak *streak_of(struct long_runs *runs, uint32_t symbol_id)
{
    struct streak *streak = &runs->streaks[symbol_id];
    if (streak->thread_id != runs->lane->thread_id)
        *streak = (struct streak){runs->lane->thread_id};
    return streak;
}

// The loop's own functions are on every stack, and count only where it is in one of them itself.
static bool tells(struct long_runs *runs, const uint32_t *ids, guint i)
{
    return !streak_of(runs, ids[i])->is_at_home ||
           (i == 0 && symbol_is_own(runs->index->recording, ids[i]));
}

static void end_streak(struct long_runs *runs, uint32_t symbol_id)
{
    const struct streak *streak = &runs->streaks[symbol_id];
    if (streak->end - streak->first >= 2 &&
        sighting_at(runs, streak->end - 1)->time_ns - sighting_at(runs, streak->first)->time_ns >=
            LONG_TURN_NS / 2)
        g_array_append_vals(runs->candidates, &(struct run){streak->first, streak->end, symbol_id},
                            1);
}

static void gather_candidates(struct long_runs *runs)
{
    const uint32_t *ids = read_symbols(runs, runs->habit->home_stack_id);
    for (guint i = 0; i < runs->symbols->len; i++)
        streak_of(runs, ids[i])->is_at_home = true;

    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(uint32_t));
    g_array_set_size(runs->candidates, 0);
    uint32_t since = 0,
             unbroken = 0; // a streak goes on if it reaches the one, and is after the other
    for (uint32_t at = 0; at < runs->sightings->len; at++) {
        bool is_whole = stumps_in(runs, at, at + 1) == 0;
        unbroken = sighting_at(runs, at)->follows ? unbroken : at;
        ids = read_symbols(runs, sighting_at(runs, at)->stack_id);
        for (guint i = 0; i < runs->symbols->len; i++) {
            struct streak *streak = streak_of(runs, ids[i]);
            if (streak->end == at + 1 || !tells(runs, ids, i))
                continue;
            if (streak->end == 0)
                g_array_append_val(seen, ids[i]);
            streak->count += is_whole;
            if (streak->end < since || streak->end <= unbroken) {
                end_streak(runs, ids[i]);
                streak->first = at;
            }
            streak->end = at + 1;
        }
        since = is_whole ? at + 1 : since;
    }
    for (guint i = 0; i < seen->len; i++)
        end_streak(runs, g_array_index(seen, uint32_t, i));
}

// The share of some sightings that have a function, erring high; 0 if there are none.
static double share_among(struct long_runs *runs, int64_t first, int64_t end, uint32_t symbol_id)
{
    first = MAX(first, 0);
    end = MIN(end, runs->sightings->len);
    int64_t count = 0;
    for (int64_t at = first; at < end; at++) {
        const uint32_t *ids = read_symbols(runs, sighting_at(runs, at)->stack_id);
        guint i = 0;
        while (i < runs->symbols->len && !(ids[i] == symbol_id && tells(runs, ids, i)))
            i++;
        count += i < runs->symbols->len || stumps_in(runs, at, at + 1) > 0;
    }
    return end > first ? (double)(count + 1) / (double)(end - first + 1) : 0;
}

// The stretch of `away` that a run lies in and all but fills, or an empty span.
static struct span stretch_filled(const struct long_runs *runs, struct run run)
{
    size_t at = ranges_seek(runs->away, sighting_at(runs, run.first)->time_ns);
    if (at == runs->away->len)
        return (struct span){0};
    struct span stretch = g_array_index(runs->away, struct span, at);
    uint32_t spare = (run.end - run.first) / 10 + 1, end = run.end + spare;
    bool fills =
        stretch.start_ns <= sighting_at(runs, run.first)->time_ns &&
        sighting_at(runs, run.end - 1)->time_ns <= stretch.end_ns &&
        (run.first < spare || sighting_at(runs, run.first - spare)->time_ns < stretch.start_ns) &&
        (end > runs->sightings->len || sighting_at(runs, end - 1)->time_ns > stretch.end_ns);
    return fills ? stretch : (struct span){0};
}

// Whether it was far from saturated, just before or just after a stretch.
static bool had_time_to_spare(const struct lane *lane, struct span stretch)
{
    int64_t reach_ns = MAX(span_length(stretch), QUICK_SLEEP_NS);
    struct span before = {stretch.start_ns - reach_ns, stretch.start_ns};
    struct span after = {stretch.end_ns, stretch.end_ns + reach_ns};
    return (double)MAX(rest_ns(lane, before, false), rest_ns(lane, after, false)) >=
           SPARE_TIME_SHARE * (double)reach_ns;
}

// Work piles up during a long wait.
static bool may_be_a_backlog(const struct lane *lane, struct span stretch)
{
    const struct segment *segment;
    for (size_t i = lane_seek(lane, stretch.start_ns);
         (segment = lane_segment(lane, i, stretch.end_ns)); i++)
        if (!segment->estimated && segment->activity != ACTIVITY_RUNNING &&
            span_length(span_clip(segment_span(segment), stretch)) > span_length(stretch) / 5)
            return true;
    return false;
}

// A run with the stumps that adjoin it. They either lack its function or are a part of it, so they
// do not show that the function is common.
static struct run with_stumps(const struct long_runs *runs, struct run run)
{
    while (run.first > 0 && sighting_at(runs, run.first)->follows &&
           stumps_in(runs, run.first - 1, run.first) > 0)
        run.first--;
    while (run.end < runs->sightings->len && sighting_at(runs, run.end)->follows &&
           stumps_in(runs, run.end, run.end + 1) > 0)
        run.end++;
    return run;
}

// The share of the thread's other sightings that have a run's function, erring high.
static double share_elsewhere(const struct long_runs *runs, struct run run)
{
    run = with_stumps(runs, run);
    int64_t count = run.end - run.first;
    int64_t all = runs->streaks[run.symbol_id].count + stumps_in(runs, 0, runs->sightings->len);
    return (double)(all - count + 1) / (double)(runs->sightings->len - count + 1);
}

// How many of some sightings are as good as independent. Those that are close together may fall in
// one short turn.
static double trials_among(const struct long_runs *runs, size_t count, struct run run)
{
    int64_t weight_ns =
        MAX(sighting_at(runs, run.first)->weight_ns, sighting_at(runs, run.end - 1)->weight_ns);
    return (double)MIN((int64_t)count, (int64_t)count * weight_ns / LONG_TURN_NS + 1);
}

// A function that most turns have may go on by chance, beyond the turn that a rarer one marks.
static bool narrows(const struct long_runs *runs, struct run inner, struct run outer)
{
    uint32_t excess = (outer.end - outer.first) - (inner.end - inner.first);
    double share = share_elsewhere(runs, outer);
    return excess < inner.end - inner.first && share_elsewhere(runs, inner) < share &&
           pow(share, trials_among(runs, excess, outer)) > LONG_RUN_CHANCE;
}

static bool is_one_turn(struct long_runs *runs, struct run run)
{
    int64_t count = run.end - run.first, others = runs->sightings->len - count;
    double trials = trials_among(runs, count, run);
    double share = share_elsewhere(runs, run);
    double most_chance = LONG_RUN_CHANCE / (double)runs->sightings->len;
    struct span stretch = stretch_filled(runs, run);
    bool stands_alone = span_length(stretch) > 0 && had_time_to_spare(runs->lane, stretch);

    // Where ordinary turns look the same, only a burst of work could be mistaken for it.
    if (stands_alone && share >= USUAL_FUNCTION_SHARE && runs->habit->home_stack_id)
        return span_length(stretch) >= LONE_STRETCH_TURNS * MAX(runs->habit->usual_ns, NS_PER_MS) &&
               !may_be_a_backlog(runs->lane, stretch);
    if (stands_alone)
        return pow(share, trials) <= LONE_RUN_CHANCE;
    if (others < LEAST_TURNS || pow(share, trials) > most_chance)
        return false;
    // The mix of work may have changed.
    int64_t reach = MAX(count, LEAST_NEIGHBOURS);
    run = with_stumps(runs, run);
    share = MAX(share_among(runs, run.first - reach, run.first, run.symbol_id),
                share_among(runs, run.end, run.end + reach, run.symbol_id));
    return pow(share, trials) <= most_chance;
}

// It began with its stretch if no sample came between, and else halfway to the sample before.
static struct long_run date(const struct long_runs *runs, struct run run)
{
    const struct sighting *first = sighting_at(runs, run.first);
    const struct sighting *last = sighting_at(runs, run.end - 1);
    const struct span *away = (const struct span *)runs->away->data;
    struct long_run dated = {first->time_ns - first->weight_ns / 2,
                             last->time_ns + last->weight_ns / 2};
    size_t at = ranges_seek(runs->away, first->time_ns);
    if (at < runs->away->len && away[at].start_ns <= first->time_ns &&
        away[at].start_ns >= first->time_ns - first->weight_ns)
        dated.start_ns = away[at].start_ns;
    else
        dated.blur_ns = first->weight_ns;
    at = ranges_seek(runs->away, last->time_ns - 1);
    if (at < runs->away->len && away[at].start_ns <= last->time_ns &&
        away[at].end_ns <= last->time_ns + last->weight_ns)
        dated.end_ns = away[at].end_ns;
    else
        dated.blur_ns = last->weight_ns;
    return dated;
}

static int compare_runs(const void *left, const void *right)
{
    const struct run *a = left, *b = right;
    return a->first != b->first ? (a->first > b->first) - (a->first < b->first)
                                : (a->end < b->end) - (a->end > b->end);
}

GArray *long_runs_find(struct long_runs *runs, const struct lane *lane, const struct habit *habit,
                       const GArray *away, const GArray *dated)
{
    runs->lane = lane;
    runs->habit = habit;
    runs->away = away;
    gather_sightings(runs, dated);
    gather_candidates(runs);
    g_array_sort(runs->candidates, compare_runs);

    GArray *found = g_array_new(false, false, sizeof(struct long_run));
    struct run kept = {0};
    for (guint i = 0; i < runs->candidates->len; i++) {
        struct run run = g_array_index(runs->candidates, struct run, i);
        bool is_inside = run.end <= kept.end, overlaps = run.first < kept.end;
        if ((is_inside && !(kept.symbol_id && narrows(runs, run, kept))) || !is_one_turn(runs, run))
            continue;
        g_array_set_size(found, found->len - overlaps);
        kept = overlaps && !is_inside ? (struct run){kept.first, run.end} : run;
        struct long_run dates = date(runs, kept);
        if (found->len)
            dates.start_ns =
                MAX(dates.start_ns, g_array_index(found, struct long_run, found->len - 1).end_ns);
        g_array_append_val(found, dates);
    }
    return found;
}
