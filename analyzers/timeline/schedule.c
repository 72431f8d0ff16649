// The first layer of a lane: see layers.h.
#include "analyzers/timeline/schedule.h"

#include "analyzers/ranges.h"

// A throttled thread runs again this soon after the throttling is booked.
#define THROTTLE_SLACK_NS (10 * NS_PER_MS)

void schedule_sleep(const struct layer_sources *sources, int64_t row, struct segment *segment)
{
    uint32_t roles = sources->index->recording->stacks[segment->stack_id].roles;
    segment->activity = ACTIVITY_ASLEEP;
    segment->kinds = KIND_BIT(KIND_IDLE);
    // The place of an estimated sleep says nothing of when a pause was.
    if (roles & (ROLE_BIT(ROLE_PAUSE) | ROLE_BIT(ROLE_SYNC)) && !segment->estimated &&
        ranges_contain(sources->sampled_pauses, segment->start_ns)) {
        segment->kinds = KIND_BIT(KIND_STW);
    } else if (roles & ROLE_BIT(ROLE_FAULT)) {
        segment->kinds = KIND_BIT(KIND_FAULT);
    } else if (row >= 0 && layer_wait(sources, row) == KIND_LOCK) {
        segment->kinds = KIND_BIT(KIND_LOCK);
        segment->lock = sources->waiting->lock_of[row];
    }
}

void schedule_queue(const struct layer_sources *sources, struct segment *segment)
{
    segment->activity = ACTIVITY_RUNNABLE;
    segment->kinds = KIND_BIT(KIND_RUNQUEUE);
    // The program loses nothing while a runtime's timer or spare worker waits for a CPU.
    if (sources->index->recording->stacks[segment->stack_id].roles & ROLE_BIT(ROLE_SPARE))
        segment->kinds |= KIND_BIT(KIND_IDLE);
}

static int compare_lengths(gconstpointer left, gconstpointer right)
{
    int64_t a = span_length(*(const struct span *)left);
    int64_t b = span_length(*(const struct span *)right);
    return (a < b) - (a > b);
}

// Throttling that was too short for a row is among the estimated waits of the period before.
static void find_in_totals(const GArray *segments, const struct throttle *row, int64_t left_ns,
                           GArray *throttled)
{
    const struct segment *all = (const struct segment *)segments->data;
    size_t first = ranges_seek(segments, row->start_ns - CLAMP(row->period_ns, 0, NS_PER_S));
    for (size_t i = MIN(ranges_seek(segments, row->end_ns) + 1, segments->len);
         i-- > first && left_ns > 0;) {
        if (!all[i].estimated || all[i].activity != ACTIVITY_RUNNABLE)
            continue;
        struct span wait = {MAX(all[i].start_ns, all[i].end_ns - left_ns), all[i].end_ns};
        left_ns -= span_length(wait);
        g_array_append_val(throttled, wait);
    }
}

// A cgroup says how long it was throttled, not when. It happens once in a period at most, and
// outlasts ordinary preemption, so it is taken to be the thread's longest waits that ended then.
static void find_throttled(const struct layer_sources *sources, const GArray *segments,
                           const struct throttle *row, GArray *throttled)
{
    const struct segment *all = (const struct segment *)segments->data;
    g_autoptr(GArray) waits = spans_new();
    for (size_t i = ranges_seek(segments, row->start_ns);
         i < segments->len && all[i].start_ns < row->end_ns; i++) {
        bool ended = all[i].end_ns <= row->end_ns + THROTTLE_SLACK_NS || i + 1 == segments->len;
        if (all[i].activity == ACTIVITY_RUNNABLE && !all[i].estimated && ended)
            g_array_append_vals(waits, &(struct span){all[i].start_ns, all[i].end_ns}, 1);
    }
    g_array_sort(waits, compare_lengths);

    int64_t most =
        row->period_ns > 0 ? (row->end_ns - row->start_ns) / row->period_ns + 1 : INT_MAX;
    int64_t left_ns = row->throttled_ns;
    if (waits->len == 0 && sources->threshold_ns > 0)
        find_in_totals(segments, row, MIN(left_ns, sources->threshold_ns), throttled);
    for (guint i = 0; i < waits->len && i < most && left_ns > 0; i++) {
        struct span wait = g_array_index(waits, struct span, i);
        wait.start_ns = wait.end_ns - MIN(span_length(wait), left_ns);
        left_ns -= span_length(wait);
        g_array_append_val(throttled, wait);
    }
}

static void layer_throttling(const struct layer_sources *sources, GArray **lane)
{
    const GArray *segments = *lane;
    if (segments->len == 0)
        return;
    struct span life = {g_array_index(segments, struct segment, 0).start_ns,
                        g_array_index(segments, struct segment, segments->len - 1).end_ns};
    const struct throttle *all = sources->index->recording->throttles;
    struct rows rows = sources->throttles;
    // The rows are one poll after another, so their ends rise too. A short-lived thread sees few.
    size_t first = 0;
    for (size_t end = rows.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (all[rows.at[middle]].end_ns <= life.start_ns)
            first = middle + 1;
        else
            end = middle;
    }
    g_autoptr(GArray) throttled = spans_new();
    for (size_t i = first; i < rows.count && all[rows.at[i]].start_ns < life.end_ns; i++)
        find_throttled(sources, segments, &all[rows.at[i]], throttled);
    spans_unite(throttled);

    g_autoptr(GArray) marks = segments_new();
    for (guint i = 0; i < throttled->len; i++) {
        struct span span = g_array_index(throttled, struct span, i);
        segments_push(
            marks, (struct segment){span.start_ns, span.end_ns, .kinds = KIND_BIT(KIND_THROTTLE)});
    }
    segments_overlay(lane, marks);
}

GArray *schedule_segments(const struct layer_sources *sources, uint32_t thread_id)
{
    const struct thread *thread = &sources->index->recording->threads[thread_id];
    struct span life = {thread->start_ns, thread->end_ns == NONE ? INT64_MAX : thread->end_ns};
    GArray *segments = (sources->long_waits->len ? long_waits_segments
                                                 : switches_segments)(sources, thread_id, life);
    layer_throttling(sources, &segments);
    return segments;
}
