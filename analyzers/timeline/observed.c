#include "analyzers/timeline/observed.h"

#include "analyzers/ranges.h"

#define NEAR_PAUSE_NS (50 * NS_PER_MS)
// A thread runs for at least this long on its way into a wait, or out of one.
#define EDGE_RUN_NS NS_PER_US
// Between two waits this close together there is no room for another that would matter.
#define BRIEF_STRETCH_NS (200 * NS_PER_US)
// A state that has less than this share of a stretch is passed over.
#define SLIGHT_SHARE 0.1

// Fills `segments` with `activity` from `*done_ns` on.
static void push_until(GArray *segments, int64_t *done_ns, int64_t end_ns, enum activity activity)
{
    segments_push(segments, (struct segment){*done_ns, end_ns, .kinds = KIND_BIT(KIND_WORKING),
                                             .activity = activity});
    *done_ns = MAX(*done_ns, end_ns);
}

static bool is_wait_at(const struct lane *lane, int64_t time_ns)
{
    const struct segment *segment = lane_segment(lane, lane_seek(lane, time_ns), time_ns + 1);
    return segment && !segment->estimated && segment->row;
}

static void add_glimpses(const struct analysis *analysis, const struct lane *lane, struct span span,
                         GArray *segments)
{
    int64_t done_ns = span.start_ns;
    if (is_wait_at(lane, span.start_ns - 1))
        push_until(segments, &done_ns, span.start_ns + EDGE_RUN_NS, ACTIVITY_RUNNING);
    struct rows samples = row_index_within(
        analysis->recording, analysis->index->threads[lane->thread_id].clock_samples, span);
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &analysis->recording->samples[samples.at[i]];
        int64_t from_ns = sample->time_ns - sample->weight;
        if (from_ns - sample->weight / 4 > done_ns) // timers jitter
            push_until(segments, &done_ns, MIN(from_ns, sample->time_ns), ACTIVITY_UNKNOWN);
        push_until(segments, &done_ns, sample->time_ns, ACTIVITY_RUNNING);
    }
    int64_t edge_ns = is_wait_at(lane, span.end_ns) ? EDGE_RUN_NS : 0;
    push_until(segments, &done_ns, span.end_ns - edge_ns, ACTIVITY_UNKNOWN);
    push_until(segments, &done_ns, span.end_ns, ACTIVITY_RUNNING);
}

static void add_stretch(const struct analysis *analysis, const struct lane *lane,
                        const struct segment *first, const struct segment *end, GArray *segments)
{
    struct span span = {first->start_ns, end[-1].end_ns};
    int64_t time_ns[ACTIVITY_ASLEEP + 1] = {0}, done_ns = span.start_ns;
    for (const struct segment *segment = first; segment < end; segment++)
        time_ns[segment->activity] += span_length(segment_span(segment));
    bool is_brief = span_length(span) <= BRIEF_STRETCH_NS;
    if (!is_brief && time_ns[ACTIVITY_ASLEEP] > SLIGHT_SHARE * span_length(span)) {
        add_glimpses(analysis, lane, span, segments);
        return;
    }
    bool queues = !is_brief && time_ns[ACTIVITY_RUNNABLE] > SLIGHT_SHARE * span_length(span);
    for (const struct segment *segment = first; queues && segment < end; segment++)
        if (segment->activity == ACTIVITY_RUNNABLE) {
            push_until(segments, &done_ns, segment->start_ns, ACTIVITY_RUNNING);
            segments_push(segments, *segment);
            done_ns = segment->end_ns;
        }
    push_until(segments, &done_ns, span.end_ns, ACTIVITY_RUNNING);
}

static GArray *observe(const struct analysis *analysis, const struct lane *lane, const GArray *near)
{
    if (!lane->has_estimates)
        return g_array_ref(lane->segments);
    GArray *segments = segments_new();
    const struct segment *first = (const struct segment *)lane->segments->data,
                         *last = first + lane->segments->len;
    size_t next = first < last ? ranges_seek(near, first->start_ns) : 0;
    for (const struct segment *end; first < last; first = end) {
        end = stretch_end(first, last, 0);
        if (!first->estimated)
            g_array_append_vals(segments, first, 1);
        else if (ranges_overlap_in_turn(near, &next,
                                        (struct span){first->start_ns, end[-1].end_ns}))
            add_stretch(analysis, lane, first, end, segments);
    }
    return segments;
}

static void *observed_run(struct analysis *analysis)
{
    const struct timeline *timeline = timeline_of(analysis);
    g_autoptr(GArray) near = spans_new();
    for (guint i = 0; i < timeline->stops->len; i++) {
        const struct stop *stop = &g_array_index(timeline->stops, struct stop, i);
        struct span span = {stop->start_ns - NEAR_PAUSE_NS, stop->end_ns + NEAR_PAUSE_NS};
        g_array_append_val(near, span);
    }
    spans_unite(near);

    struct timeline *observed = g_memdup2(timeline, sizeof *timeline);
    observed->lanes = g_memdup2(timeline->lanes, timeline->lane_count * sizeof *timeline->lanes);
    for (size_t i = 0; i < timeline->lane_count; i++)
        observed->lanes[i].segments =
            near->len ? observe(analysis, &timeline->lanes[i], near) : segments_new();
    return observed;
}

static void observed_free(void *result)
{
    struct timeline *observed = result;
    for (size_t i = 0; i < observed->lane_count; i++)
        g_array_unref(observed->lanes[i].segments);
    g_free(observed->lanes);
    g_free(observed);
}

const struct timeline *timeline_observed(struct analysis *analysis)
{
    static const struct analyzer analyzer = {observed_run, observed_free};
    return analysis_result(analysis, &analyzer);
}
