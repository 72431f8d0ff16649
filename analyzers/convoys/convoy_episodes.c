// When a lock's waiters piled up: see convoys.h.
#include "analyzers/convoys/convoys.h"

#include "analyzers/ranges.h"
#include "analyzers/tally.h"

#define STEP_LIMIT (1 << 22) // a longer recording gets longer steps

// A waiter that has been woken and lacks a CPU wastes time, but is no sign of a convoy.
enum use { USE_BUSY, USE_WAITING, USE_WOKEN, USE_COUNT };

struct step {
    int64_t ns[USE_COUNT];
};

struct steps {
    struct span span;
    int64_t step_ns;
    size_t count;
    struct step *at;
    double weight;
};

// That of the steps from `first` up to `end`.
static struct span span_of(const struct steps *steps, size_t first, size_t end)
{
    int64_t start_ns = steps->span.start_ns;
    return (struct span){start_ns + (int64_t)first * steps->step_ns,
                         MIN(start_ns + (int64_t)end * steps->step_ns, steps->span.end_ns)};
}

static void add_time(struct steps *steps, struct span span, enum use use, int64_t count)
{
    span = span_clip(span, steps->span);
    while (span_length(span) > 0) {
        int64_t index = (span.start_ns - steps->span.start_ns) / steps->step_ns;
        int64_t end_ns = MIN(span.end_ns, steps->span.start_ns + (index + 1) * steps->step_ns);
        steps->at[index].ns[use] += count * (end_ns - span.start_ns);
        span.start_ns = end_ns;
    }
}

// Time without a CPU is left out, or threads that outnumber the CPUs could never wait enough.
static void add_busy_time(struct steps *steps, const struct lane *lane, struct span span)
{
    g_autoptr(GArray) segments = segments_new();
    lane_segments(lane, span, segments);
    for (guint i = 0; i < segments->len; i++) {
        const struct segment *segment = &g_array_index(segments, struct segment, i);
        if (segment->kind == KIND_LOCK || segment->kind == KIND_SPIN ||
            (segment->activity == ACTIVITY_RUNNING && segment->kind != KIND_IDLE))
            add_time(steps, segment_span(segment), USE_BUSY, 1);
    }
}

// The same for each of the set `runs` that the thread lived to see.
static void add_busy_runs(struct steps *steps, const struct timeline *timeline, uint32_t thread_id,
                          const GArray *runs)
{
    const struct lane *lane = timeline_lane(timeline, thread_id);
    if (!lane || lane->segments->len == 0)
        return;
    int64_t first_ns = g_array_index(lane->segments, struct segment, 0).start_ns;
    for (size_t i = ranges_seek(runs, first_ns); i < runs->len; i++) {
        struct span run = g_array_index(runs, struct span, i);
        if (lane_seek(lane, run.start_ns) == lane->segments->len)
            break;
        add_busy_time(steps, lane, run);
    }
}

// Returns a struct share for each thread that counts as a waiter.
static GArray *add_waits(struct steps *steps, const struct lock_waits *lock)
{
    const GArray *waits = lock->times;
    g_autoptr(Tally) threads = tally_new();
    for (guint i = 0; i < waits->len; i++) {
        const struct lock_time *wait = &g_array_index(waits, struct lock_time, i);
        add_time(steps, (struct span){wait->start_ns, wait->end_ns},
                 wait->activity == ACTIVITY_RUNNABLE ? USE_WOKEN : USE_WAITING, 1 + wait->others);
        if (lock->is_unmarked && wait->activity == ACTIVITY_ASLEEP)
            add_time(steps, (struct span){wait->start_ns, wait->end_ns}, USE_BUSY,
                     1 + wait->others);
        tally_add(threads, wait->thread_id, wait->end_ns - wait->start_ns);
    }
    GArray *waiters = tally_shares(threads);
    const struct share *all = (const struct share *)waiters->data;
    guint count = 0;
    while (count < waiters->len && all[count].ns >= WAITER_LEAST_SHARE * all[0].ns)
        count++;
    return g_array_set_size(waiters, count);
}

// By how much the waiting in a step exceeds what a convoy needs.
static double excess(const struct steps *steps, size_t index)
{
    const struct step *step = &steps->at[index];
    return steps->weight * step->ns[USE_WAITING] -
           MAX(EPISODE_WAITING_SHARE * step->ns[USE_BUSY], EPISODE_LEAST_WAITERS * steps->step_ns);
}

// The end of the run from `first` with most excess, looking on for as long as there is some.
static size_t run_end(const struct steps *steps, size_t first)
{
    size_t end = first + 1, lull = (size_t)(EPISODE_LULL_NS / steps->step_ns) + 1;
    double sum = 0, best = 0;
    for (size_t i = first; i < steps->count && i < end + lull && sum >= 0; i++) {
        sum += excess(steps, i);
        if (sum > best) {
            best = sum;
            end = i + 1;
        }
    }
    return end;
}

// Two brief bursts with a lull between them are not.
static bool is_long_enough(const struct steps *steps, size_t first, size_t end)
{
    int64_t piled_up_ns = 0;
    for (size_t i = first; i < end; i++)
        piled_up_ns += excess(steps, i) > 0 ? steps->step_ns : 0;
    return span_length(span_of(steps, first, end)) >= EPISODE_LEAST_NS &&
           2 * piled_up_ns >= EPISODE_LEAST_NS;
}

// Moves `*first` on to the next run that is long enough for an episode. False if there is none.
static bool next_run(const struct steps *steps, size_t *first, size_t *end)
{
    for (; *first < steps->count; *first = *end) {
        bool begins = excess(steps, *first) > 0;
        *end = begins ? run_end(steps, *first) : *first + 1;
        if (begins && is_long_enough(steps, *first, *end))
            return true;
    }
    return false;
}

// `*next` moves on through the waits, as episodes come in order.
static unsigned count_threads(const GArray *waits, struct span span, guint *next)
{
    const struct lock_time *all = (const struct lock_time *)waits->data;
    g_autoptr(GArray) inside = lock_times_new();
    while (*next < waits->len && all[*next].end_ns <= span.start_ns)
        ++*next;
    for (guint i = *next; i < waits->len && all[i].start_ns < span.end_ns; i++)
        if (all[i].end_ns > span.start_ns)
            g_array_append_val(inside, all[i]);
    return lock_times_threads(inside);
}

GArray *episodes_find(const struct timeline *timeline, const struct lock_waits *lock)
{
    const GArray *waits = lock->times;
    struct steps steps = {{g_array_index(waits, struct lock_time, 0).start_ns, INT64_MIN},
                          .weight = lock->weight};
    for (guint i = 0; i < waits->len; i++)
        steps.span.end_ns =
            MAX(steps.span.end_ns, g_array_index(waits, struct lock_time, i).end_ns);
    steps.step_ns = MAX(EPISODE_STEP_NS, span_length(steps.span) / STEP_LIMIT);
    steps.count = (size_t)(span_length(steps.span) / steps.step_ns) + 1;
    g_autofree struct step *memory = steps.at = g_new0(struct step, steps.count);
    g_autoptr(GArray) waiters = add_waits(&steps, lock);

    // Busy time can only lower the excess, so every episode lies in a run that is found without it.
    // Reading the timeline only there keeps a program with thousands of calm locks cheap.
    g_autoptr(GArray) runs = spans_new();
    for (size_t first = 0, end; next_run(&steps, &first, &end); first = end) {
        struct span run = span_of(&steps, first, end);
        g_array_append_val(runs, run);
    }
    for (guint i = 0; i < waiters->len; i++)
        add_busy_runs(&steps, timeline, g_array_index(waiters, struct share, i).id, runs);
    // Tasks run on any of their process's threads.
    struct rows threads = lock->tasks_of ? analysis_threads(lock->tasks_of) : (struct rows){0};
    for (size_t i = 0; i < threads.count; i++)
        add_busy_runs(&steps, timeline, threads.at[i], runs);

    GArray *episodes = g_array_new(false, false, sizeof(struct episode));
    guint next_wait = 0;
    for (size_t first = 0, end; next_run(&steps, &first, &end); first = end) {
        struct span span = span_of(&steps, first, end);
        struct episode episode = {span.start_ns, span.end_ns,
                                  .threads = count_threads(waits, span, &next_wait)};
        for (size_t i = first; i < end; i++) {
            const int64_t *ns = memory[i].ns;
            episode.wasted_ns += ns[USE_WAITING] + ns[USE_WOKEN];
            episode.busy_ns += MAX(ns[USE_BUSY], ns[USE_WAITING]) + ns[USE_WOKEN];
        }
        if (episode.threads > 1)
            g_array_append_val(episodes, episode);
    }
    return episodes;
}
