// Each kind of time is known from:
// - stw: probes, a log, or else stacks; the collector's other work likewise.
// - frozen: the thread's state, and its cgroup's.
// - runqueue: long waits and totals; or switches and wake-ups; or else schedstat.
// - throttle: a thread's longest waits for a CPU, if its cgroup's throttled time rose as they
//   ended.
// - fault: clock samples under the kernel's fault handler, and sleeps that begin there. Without
//   kernel frames faults are not examined: one takes from under a microsecond to many milliseconds,
//   so a count does not give a time.
// - spin and lock: waiting.h. blocked and idle: homes.h.
//
// Under the bpf engine only totals are known between two long waits. They count everywhere as
// sampled evidence, and a thread counts by its shares there: one that ran for a third of the time
// is a third of a running thread. The length of a wait comes only from waits that have rows. Short
// waits for a CPU are felt only as far as they exceed the short sleeps among them.
#include "analyzers/timeline/timeline.h"

#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/homes.h"
#include "analyzers/timeline/layers.h"
#include "analyzers/timeline/sampled_stops.h"
#include "analyzers/timeline/unprobed.h"

// Notes what the lane has. Its estimated waits may lie anywhere in the interval of their totals.
static void survey_lane(struct timeline *timeline, const struct recording *recording,
                        struct lane *lane)
{
    uint32_t row = 0;
    int64_t waited_ns = 0;
    for (guint i = 0; i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        lane->kinds |= segment->kinds;
        lane->has_estimates |= segment->estimated;
        if (!segment->estimated || segment->activity == ACTIVITY_RUNNING ||
            segment->kinds & KIND_BIT(KIND_IDLE))
            continue;
        waited_ns = (segment->row == row ? waited_ns : 0) + span_length(segment_span(segment));
        row = segment->row;
        const struct thread_time *totals = &recording->thread_times[row - 1];
        int64_t interval_ns = span_length((struct span){totals->start_ns, totals->end_ns});
        timeline->blur_ns =
            MAX(timeline->blur_ns, waited_ns > interval_ns / 10 ? interval_ns : 10 * waited_ns);
    }
}

static void build_lanes(struct timeline *timeline, const struct layer_sources *sources,
                        const struct stops *stops, struct rows threads, GArray **schedules)
{
    g_autoptr(GHashTable) own_stops = stops_of_threads(stops);
    timeline->lanes = g_new0(struct lane, threads.count);
    timeline->lane_count = threads.count;
    for (size_t i = 0; i < threads.count; i++) {
        struct lane *lane = &timeline->lanes[i];
        lane->thread_id = threads.at[i];
        const struct thread *thread = &sources->index->recording->threads[lane->thread_id];
        lane->life =
            (struct span){thread->start_ns, thread->end_ns == NONE ? INT64_MAX : thread->end_ns};
        lane->segments = g_steal_pointer(&schedules[lane->thread_id]);
        const GArray *marks = g_hash_table_lookup(own_stops, GUINT_TO_POINTER(lane->thread_id));
        if (marks)
            segments_overlay(&lane->segments, marks);
        layer_stalls(sources, lane->thread_id, &lane->segments);
        layer_samples(sources, lane->thread_id, &lane->segments);
        survey_lane(timeline, sources->index->recording, lane);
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

// All but `stopped`, `waiting` and `lock_sleeps`. Its sets are added to `sets`.
static struct layer_sources sources_of(const struct analysis *analysis, GPtrArray *sets)
{
    const GArray *switches = covered(analysis, SOURCE_SWITCHES, EVIDENCE_LOWER_BOUND, sets);
    GArray *sampled_pauses =
        spans_subtract(covered(analysis, SOURCE_PAUSES, EVIDENCE_SAMPLED, sets),
                       covered(analysis, SOURCE_PAUSES, EVIDENCE_LOGGED, sets));
    g_ptr_array_add(sets, sampled_pauses);
    const GArray *long_waits = covered(analysis, SOURCE_LONG_WAITS, EVIDENCE_LOWER_BOUND, sets);
    g_autoptr(GArray) totalled = knowledge_totalled(analysis);
    GArray *every_wait = spans_subtract(long_waits, totalled);
    g_ptr_array_add(sets, every_wait);
    return (struct layer_sources){
        .index = analysis->index,
        .span = analysis_span(analysis),
        .switches = switches,
        .switches_since_ns =
            row_index_covered_since(analysis->index, analysis->process_id, SOURCE_SWITCHES),
        .long_waits = long_waits,
        .every_wait = every_wait,
        .threshold_ns = knowledge_threshold_ns(analysis, analysis_span(analysis)),
        .scheduled = long_waits->len ? long_waits : switches,
        .probed[KIND_ASSIST] = covered(analysis, SOURCE_ASSIST, EVIDENCE_LOGGED, sets),
        .probed[KIND_SWEEP] = covered(analysis, SOURCE_SWEEP, EVIDENCE_LOGGED, sets),
        .probed[KIND_LOCAL_GC] = covered(analysis, SOURCE_LOCAL_GC, EVIDENCE_LOGGED, sets),
        .probed[KIND_BACKGROUND] = covered(analysis, SOURCE_BACKGROUND, EVIDENCE_LOGGED, sets),
        .sampled_pauses = sampled_pauses,
        .throttles = analysis->index->processes[analysis->process_id].throttles,
    };
}

// What is known of a process before the locks are, which depend on every process's pauses.
struct groundwork {
    GPtrArray *sets;
    struct layer_sources sources;
    struct stops stops; // all but those that are told from the lanes
};

static void *groundwork_run(struct analysis *process)
{
    struct groundwork *ground = g_new(struct groundwork, 1);
    ground->sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    ground->sources = sources_of(process, ground->sets);
    struct stops rows = stops_from_rows(process);
    ground->sources.stopped = rows.stopped;
    g_autoptr(GArray) unprobed = unprobed_stops(process, &rows, &ground->sources);
    ground->stops = stops_joined(&rows, unprobed);
    ground->sources.stopped = ground->stops.stopped;
    stops_clear(&rows);
    return ground;
}

static void groundwork_free(void *result)
{
    struct groundwork *ground = result;
    g_ptr_array_unref(ground->sets);
    stops_clear(&ground->stops);
    g_free(ground);
}

static const struct groundwork *groundwork_of(struct analysis *process)
{
    static const struct analyzer analyzer = {groundwork_run, groundwork_free};
    return analysis_result(process, &analyzer);
}

static const GArray *stopped_in(struct analysis *process)
{
    return groundwork_of(process)->stops.stopped;
}

static void *waiting_run(struct analysis *all)
{
    return waiting_new(all, stopped_in);
}

const struct waiting *timeline_waiting(struct analysis *analysis)
{
    static const struct analyzer analyzer = {waiting_run, (GDestroyNotify)waiting_free};
    return analysis_result(analysis->all, &analyzer);
}

// See struct layer_sources.
static GHashTable *find_lock_sleeps(const struct analysis *process, const struct waiting *waiting)
{
    GHashTable *sleeps = g_hash_table_new(NULL, NULL);
    struct rows samples = process->index->processes[process->process_id].samples;
    for (size_t i = 0; i < samples.count; i++) {
        struct sample *sample = &process->recording->samples[samples.at[i]];
        if (waiting->kinds[samples.at[i]] == KIND_LOCK && sample_sleeps_on_a_word(sample))
            g_hash_table_insert(sleeps, GSIZE_TO_POINTER(sample->address), sample);
    }
    return sleeps;
}

// The first layer of every lane. A thread's home is told from other processes' threads too.
struct schedules {
    size_t thread_count;
    GArray **segments; // by thread id, until its lane takes them
    struct habit *habits;
};

static void *schedules_run(struct analysis *all)
{
    struct schedules *schedules = g_new(struct schedules, 1);
    schedules->thread_count = all->recording->thread_count;
    schedules->segments = g_new0(GArray *, schedules->thread_count);
    for (guint p = 0; p < all->processes->len; p++) {
        struct analysis *process = analysis_process(all, p);
        struct layer_sources sources = groundwork_of(process)->sources;
        sources.waiting = timeline_waiting(process);
        g_autoptr(GHashTable) lock_sleeps =
            sources.long_waits->len ? find_lock_sleeps(process, sources.waiting) : NULL;
        sources.lock_sleeps = lock_sleeps;
        struct rows threads = analysis_threads(process);
        for (size_t i = 0; i < threads.count && span_length(sources.span) > 0; i++)
            schedules->segments[threads.at[i]] = schedule_segments(&sources, threads.at[i]);
    }
    schedules->habits = homes_find(all, schedules->segments);
    return schedules;
}

static void schedules_free(void *result)
{
    struct schedules *schedules = result;
    for (size_t id = 0; id < schedules->thread_count; id++)
        g_clear_pointer(&schedules->segments[id], g_array_unref);
    g_free(schedules->segments);
    g_free(schedules->habits);
    g_free(schedules);
}

static const struct schedules *schedules_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {schedules_run, schedules_free};
    return analysis_result(analysis->all, &analyzer);
}

const struct habit *habit_of(struct analysis *analysis, uint32_t thread_id)
{
    return &schedules_of(analysis)->habits[thread_id];
}

static void build_process(struct timeline *timeline, struct analysis *process)
{
    const struct groundwork *ground = groundwork_of(process);
    struct layer_sources sources = ground->sources;
    sources.waiting = timeline_waiting(process);
    if (span_length(timeline->span) > 0)
        build_lanes(timeline, &sources, &ground->stops, analysis_threads(process),
                    schedules_of(process)->segments);
    g_autoptr(GArray) sampled = g_array_new(false, false, sizeof(struct stop));
    if (sources.sampled_pauses->len > 0)
        sampled_stops_lift(process, timeline->lanes, timeline->lane_count, sampled);
    struct stops stops = stops_joined(&ground->stops, sampled);
    timeline->stops = stops.list;
    timeline->stopped = stops.stopped;
    timeline->wakeups =
        analysis_covered(process, sources.long_waits->len ? SOURCE_LONG_WAITS : SOURCE_WAKEUPS,
                         EVIDENCE_LOWER_BOUND);

    uint32_t seen = 0;
    for (size_t i = 0; i < timeline->lane_count; i++) {
        seen |= timeline->lanes[i].kinds;
        timeline->lanes[i].stopped = timeline->stopped;
        timeline->lanes[i].scheduled = sources.scheduled;
    }
    knowledge_of_kinds(timeline->known, process, seen);
    timeline->pauses = knowledge_of_pauses(process);
    timeline->period_ns = knowledge_period_ns(process);
    if (!timeline->pauses.sampled)
        unprobed_admit(process->recording, timeline->stops, &timeline->pauses, timeline->known);
}

static int compare_lanes(const void *left, const void *right)
{
    uint32_t a = ((const struct lane *)left)->thread_id,
             b = ((const struct lane *)right)->thread_id;
    return (a > b) - (a < b);
}

static void append_part(struct timeline *timeline, const struct timeline *part)
{
    for (size_t i = 0; i < part->lane_count; i++) {
        timeline->lanes[timeline->lane_count++] = part->lanes[i];
        g_array_ref(part->lanes[i].segments);
    }
    g_array_append_vals(timeline->stops, part->stops->data, part->stops->len);
    g_array_append_vals(timeline->stopped, part->stopped->data, part->stopped->len);
    g_array_append_vals(timeline->wakeups, part->wakeups->data, part->wakeups->len);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        knowledge_append(&timeline->known[kind], &part->known[kind]);
    knowledge_append(&timeline->pauses, &part->pauses);
    timeline->period_ns = MAX(timeline->period_ns, part->period_ns);
    timeline->blur_ns = MAX(timeline->blur_ns, part->blur_ns);
}

static void build_group(struct timeline *timeline, struct analysis *group)
{
    timeline->lanes = g_new(struct lane, analysis_threads(group).count + 1);
    timeline->stops = g_array_new(false, false, sizeof(struct stop));
    timeline->stopped = spans_new();
    timeline->wakeups = spans_new();
    timeline->pauses.covered = spans_new();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        timeline->known[kind].covered = spans_new();

    for (guint i = 0; i < group->parts->len; i++)
        append_part(timeline, timeline_of(group->parts->pdata[i]));

    qsort(timeline->lanes, timeline->lane_count, sizeof *timeline->lanes, compare_lanes);
    g_array_sort(timeline->stops, time_compare);
    spans_unite(timeline->stopped);
    spans_unite(timeline->wakeups);
    spans_unite(timeline->pauses.covered);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        spans_unite(timeline->known[kind].covered);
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
        hulls[node] = span_hull(hulls[2 * node], hulls[2 * node + 1]);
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
    timeline->span = analysis_span(analysis);
    (analysis->parts ? build_group : build_process)(timeline, analysis);
    build_hulls(timeline);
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

int64_t timeline_surely_ns(const struct timeline *timeline, bool sampled, int64_t length_ns)
{
    return sampled ? MAX(length_ns, SAMPLED_STRETCH_PERIODS * timeline->period_ns) : length_ns;
}

const struct lane *timeline_lane(const struct timeline *timeline, uint32_t thread_id)
{
    if (timeline->lane_count == 0)
        return NULL;
    return bsearch(&(struct lane){thread_id}, timeline->lanes, timeline->lane_count,
                   sizeof *timeline->lanes, compare_lanes);
}
