#include "analyzers/timeline/timeline.h"

#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/knowledge.h"
#include "analyzers/timeline/layers.h"
#include "analyzers/timeline/sampled_stops.h"
#include "analyzers/timeline/unprobed.h"
#include "analyzers/timeline/waiting.h"

const char *const activity_names[] = {"unknown", "running", "runnable", "asleep", NULL};

// Adds a stop, or joins it to the latest one that stopped the same threads. `latest` holds the
// positions of those, plus one.
static void add_stop(GArray *stops, GHashTable *latest, struct stop stop)
{
    void *key = GUINT_TO_POINTER(stop.scope == SCOPE_PROCESS ? 0 : stop.thread_id + 1);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(latest, key));
    struct stop *open = number ? &g_array_index(stops, struct stop, number - 1) : NULL;
    if (open && stop.start_ns < open->end_ns) {
        open->end_ns = MAX(open->end_ns, stop.end_ns);
        open->goes_on |= stop.goes_on;
        // The world stood still as soon as either had stopped it.
        if (open->sync.end_ns == NONE && stop.start_ns == open->start_ns) {
            open->sync = stop.sync;
            open->sync_goes_on = stop.sync_goes_on;
        } else if (stop.sync.end_ns != NONE && stop.sync.end_ns < open->sync.end_ns) {
            open->sync =
                (struct span){MIN(open->sync.start_ns, stop.sync.start_ns), stop.sync.end_ns};
            open->sync_goes_on = false;
        }
        open->cause = open->cause ? open->cause : stop.cause;
        return;
    }
    g_array_append_val(stops, stop);
    g_hash_table_insert(latest, key, GUINT_TO_POINTER(stops->len));
}

static GArray *stops_from_rows(const struct analysis *analysis, struct span span)
{
    const struct recording *recording = analysis->recording;
    struct rows rows = analysis->index->processes[analysis->process_id].pauses;
    GArray *stops = g_array_sized_new(false, false, sizeof(struct stop), rows.count);
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < rows.count; i++) {
        const struct pause *row = &recording->pauses[rows.at[i]];
        struct span part = span_clip((struct span){row->start_ns, row->end_ns}, span);
        // A log may round a pause down to nothing, and it still counts.
        if (part.end_ns < part.start_ns + (row->end_ns > row->start_ns))
            continue;
        struct stop stop = {part.start_ns, part.end_ns, {NONE, NONE},       row->thread_id,
                            row->stack_id, row->scope,  .cause = row->cause};
        // The recorder ends a pause that it leaves unfinished with the process or the recording.
        int64_t last_ns = recording->processes[analysis->process_id].end_ns;
        last_ns = last_ns == NONE ? recording->header.end_ns : last_ns;
        stop.goes_on =
            analysis_is_live(analysis) && row->end_ns >= last_ns && part.end_ns >= last_ns;
        if (row->sync_end_ns != NONE) {
            stop.sync.end_ns = CLAMP(row->sync_end_ns, part.start_ns, part.end_ns);
            stop.sync.start_ns = CLAMP(row->sync_start_ns, part.start_ns, stop.sync.end_ns);
            stop.sync_goes_on =
                row->sync_end_ns > part.end_ns || (stop.goes_on && row->sync_end_ns >= last_ns);
        }
        add_stop(stops, latest, stop);
    }
    return stops;
}

static GArray *stopped_spans(const GArray *stops)
{
    GArray *stopped = spans_new();
    for (guint i = 0; i < stops->len; i++) {
        const struct stop *stop = &g_array_index(stops, struct stop, i);
        struct span *last =
            stopped->len ? &g_array_index(stopped, struct span, stopped->len - 1) : NULL;
        if (stop->scope != SCOPE_PROCESS || stop->end_ns == stop->start_ns)
            continue;
        if (last && last->end_ns >= stop->start_ns)
            last->end_ns = MAX(last->end_ns, stop->end_ns);
        else
            g_array_append_vals(stopped, &(struct span){stop->start_ns, stop->end_ns}, 1);
    }
    return stopped;
}

// Restores the order of the stops, and their union, after some were appended.
static void join_stops(struct timeline *timeline)
{
    g_autoptr(GArray) all = timeline->stops;
    g_array_sort(all, time_compare);
    timeline->stops = g_array_new(false, false, sizeof(struct stop));
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < all->len; i++)
        add_stop(timeline->stops, latest, g_array_index(all, struct stop, i));
    g_array_unref(timeline->stopped);
    timeline->stopped = stopped_spans(timeline->stops);
}

// Maps each thread id to the marks for that thread's own pauses.
static GHashTable *thread_stop_marks(const GArray *stops)
{
    GHashTable *all = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < stops->len; i++) {
        const struct stop *stop = &g_array_index(stops, struct stop, i);
        if (stop->scope != SCOPE_THREAD)
            continue;
        GArray *marks = g_hash_table_lookup(all, GUINT_TO_POINTER(stop->thread_id));
        if (!marks)
            g_hash_table_insert(all, GUINT_TO_POINTER(stop->thread_id), marks = segments_new());
        segments_push(marks,
                      (struct segment){stop->start_ns, stop->end_ns, .stack_id = stop->stack_id,
                                       .kinds = KIND_BIT(KIND_LOCAL_GC)});
    }
    return all;
}

static void build_lanes(struct timeline *timeline, const struct layer_sources *sources,
                        struct rows threads)
{
    g_autoptr(GHashTable) own_stops = thread_stop_marks(timeline->stops);
    timeline->lanes = g_new0(struct lane, threads.count);
    timeline->lane_count = threads.count;
    for (size_t i = 0; i < threads.count; i++) {
        struct lane *lane = &timeline->lanes[i];
        lane->thread_id = threads.at[i];
        const struct thread *thread = &sources->index->recording->threads[lane->thread_id];
        lane->life =
            (struct span){thread->start_ns, thread->end_ns == NONE ? INT64_MAX : thread->end_ns};
        lane->segments = schedule_segments(sources, lane->thread_id);
        const GArray *marks = g_hash_table_lookup(own_stops, GUINT_TO_POINTER(lane->thread_id));
        if (marks)
            segments_overlay(&lane->segments, marks);
        layer_stalls(sources, lane->thread_id, &lane->segments);
        layer_samples(sources, lane->thread_id, &lane->segments);
        for (guint j = 0; j < lane->segments->len; j++)
            lane->kinds |= g_array_index(lane->segments, struct segment, j).kinds;
    }
}

// The set is added to `owned`.
static const GArray *covered(const struct analysis *analysis, enum source source,
                             enum evidence weakest, GPtrArray *owned)
{
    GArray *spans = row_index_covered(analysis->index, analysis->process_id, source, weakest, NULL);
    g_ptr_array_add(owned, spans);
    return spans;
}

static void build(struct timeline *timeline, struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    // Only the process's own rows are ever touched.
    g_autofree uint8_t *waits = g_malloc0(recording->sample_count);
    g_autoptr(GPtrArray) sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    const GArray *switches = covered(analysis, SOURCE_SWITCHES, EVIDENCE_LOWER_BOUND, sets);
    g_autoptr(GArray) unwoken = spans_subtract(switches, timeline->wakeups);
    g_autoptr(GArray) sampled_pauses =
        spans_subtract(covered(analysis, SOURCE_PAUSES, EVIDENCE_SAMPLED, sets),
                       covered(analysis, SOURCE_PAUSES, EVIDENCE_LOGGED, sets));
    struct layer_sources sources = {
        .index = analysis->index,
        .span = timeline->span,
        .waits = waits,
        .switches = switches,
        .switches_since_ns =
            row_index_covered_since(analysis->index, analysis->process_id, SOURCE_SWITCHES),
        .unwoken = unwoken,
        .stopped = timeline->stopped,
        .probed[KIND_ASSIST] = covered(analysis, SOURCE_ASSIST, EVIDENCE_LOGGED, sets),
        .probed[KIND_SWEEP] = covered(analysis, SOURCE_SWEEP, EVIDENCE_LOGGED, sets),
        .probed[KIND_LOCAL_GC] = covered(analysis, SOURCE_LOCAL_GC, EVIDENCE_LOGGED, sets),
        .probed[KIND_BACKGROUND] = covered(analysis, SOURCE_BACKGROUND, EVIDENCE_LOGGED, sets),
        .sampled_pauses = sampled_pauses,
        .throttles = analysis->index->processes[analysis->process_id].throttles,
    };
    g_autoptr(GHashTable) own_stops = thread_stop_marks(timeline->stops);
    g_autoptr(GArray) unprobed = unprobed_stops(analysis, timeline, &sources, own_stops);
    if (unprobed->len > 0) {
        g_array_append_vals(timeline->stops, unprobed->data, unprobed->len);
        join_stops(timeline);
        sources.stopped = timeline->stopped;
    }
    waiting_classify(analysis, timeline->stopped, waits);
    build_lanes(timeline, &sources, analysis->index->processes[analysis->process_id].threads);
    if (sampled_pauses->len > 0) {
        sampled_stops_lift(timeline, analysis);
        join_stops(timeline);
    }
}

// A binary heap's layout over the lanes: each node spans the lives of all the threads beneath it.
// Threads are numbered as they are born, so neighbours' lives are close.
static size_t first_leaf(const struct timeline *timeline)
{
    return (size_t)1 << g_bit_storage(timeline->lane_count);
}

static void build_hulls(struct timeline *timeline)
{
    size_t leaves = first_leaf(timeline);
    struct span *hulls = timeline->hulls = g_new(struct span, 2 * leaves);
    for (size_t i = 0; i < leaves; i++)
        hulls[leaves + i] = i < timeline->lane_count ? timeline->lanes[i].life
                                                     : (struct span){INT64_MAX, INT64_MIN};
    for (size_t node = leaves - 1; node > 0; node--)
        hulls[node] = (struct span){MIN(hulls[2 * node].start_ns, hulls[2 * node + 1].start_ns),
                                    MAX(hulls[2 * node].end_ns, hulls[2 * node + 1].end_ns)};
}

static void collect_lanes(const struct timeline *timeline, size_t node, struct span span,
                          GPtrArray *lanes)
{
    struct span hull = timeline->hulls[node];
    if (hull.start_ns >= span.end_ns || hull.end_ns <= span.start_ns)
        return;
    if (node >= first_leaf(timeline)) {
        g_ptr_array_add(lanes, &timeline->lanes[node - first_leaf(timeline)]);
        return;
    }
    collect_lanes(timeline, 2 * node, span, lanes);
    collect_lanes(timeline, 2 * node + 1, span, lanes);
}

GPtrArray *timeline_lanes_in(const struct timeline *timeline, struct span span)
{
    GPtrArray *lanes = g_ptr_array_new();
    collect_lanes(timeline, 1, span, lanes);
    return lanes;
}

static void *timeline_run(struct analysis *analysis)
{
    struct timeline *timeline = g_new0(struct timeline, 1);
    timeline->span = recording_process_span(analysis->recording, analysis->process_id);
    timeline->stops = stops_from_rows(analysis, timeline->span);
    timeline->stopped = stopped_spans(timeline->stops);
    timeline->wakeups = row_index_covered(analysis->index, analysis->process_id, SOURCE_WAKEUPS,
                                          EVIDENCE_LOWER_BOUND, NULL);
    if (span_length(timeline->span) > 0)
        build(timeline, analysis);
    build_hulls(timeline);
    knowledge_gather(timeline, analysis);
    if (!timeline->pauses.sampled)
        unprobed_admit(timeline, analysis->recording);
    return timeline;
}

static void timeline_free(void *result)
{
    struct timeline *timeline = result;
    for (size_t i = 0; i < timeline->lane_count; i++)
        g_array_unref(timeline->lanes[i].segments);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        g_array_unref(timeline->known[kind].covered);
    g_array_unref(timeline->pauses.covered);
    g_array_unref(timeline->stopped);
    g_array_unref(timeline->stops);
    g_array_unref(timeline->wakeups);
    g_free(timeline->hulls);
    g_free(timeline->lanes);
    g_free(timeline);
}

const struct timeline *timeline_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {timeline_run, timeline_free};
    return analysis_result(analysis, &analyzer);
}

void timeline_segments(const struct timeline *timeline, const struct lane *lane, struct span span,
                       GArray *segments)
{
    g_array_set_size(segments, 0);
    span = span_clip(span, lane->life);
    if (span_length(span) == 0)
        return;
    g_autoptr(GArray) parts = spans_new();
    ranges_gaps(timeline->stopped, span, parts);
    // An empty last part makes room for a pause that runs to the end.
    g_array_append_vals(parts, &(struct span){span.end_ns, span.end_ns}, 1);

    const struct segment *all = (const struct segment *)lane->segments->data;
    int64_t done_ns = span.start_ns;
    for (guint p = 0; p < parts->len; p++) {
        struct span part = g_array_index(parts, struct span, p);
        segments_push(segments,
                      (struct segment){done_ns, part.start_ns, .kinds = KIND_BIT(KIND_STW)});
        for (size_t i = lane_seek(lane, part.start_ns);
             i < lane->segments->len && all[i].start_ns < part.end_ns; i++) {
            struct segment segment = all[i];
            segment.start_ns = MAX(segment.start_ns, part.start_ns);
            segment.end_ns = MIN(segment.end_ns, part.end_ns);
            segments_push(segments, segment);
        }
        done_ns = part.end_ns;
    }
}

int64_t timeline_surely_ns(const struct timeline *timeline, bool sampled, int64_t length_ns)
{
    return sampled ? MAX(length_ns, SAMPLED_STRETCH_PERIODS * timeline->period_ns) : length_ns;
}

size_t lane_seek(const struct lane *lane, int64_t time_ns)
{
    return ranges_seek(lane->segments, time_ns);
}

static int compare_lanes(const void *thread_id, const void *lane)
{
    uint32_t a = *(const uint32_t *)thread_id, b = ((const struct lane *)lane)->thread_id;
    return (a > b) - (a < b);
}

const struct lane *timeline_lane(const struct timeline *timeline, uint32_t thread_id)
{
    if (timeline->lane_count == 0)
        return NULL;
    return bsearch(&thread_id, timeline->lanes, timeline->lane_count, sizeof *timeline->lanes,
                   compare_lanes);
}
