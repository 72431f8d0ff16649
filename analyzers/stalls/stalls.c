// A wait for a CPU runs from a preemption or a wake-up to the switch-in. The program is denied CPU
// time only while a CPU that it may use runs none of its threads, so threads or processes of one
// service that queue behind each other lose nothing. Nor do these count: waits under
// WAKE_LATENCY_NS, a period whose quota ran out, and the CPU time that the recorder used meanwhile.
// Several processes are taken to have the CPUs of their main one, or more if they are seen to use
// more at once.
#include "analyzers/stalls/stalls.h"

#include "analyzers/ranges.h"
#include "analyzers/series/levels.h"
#include "analyzers/stalls/queued.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/census.h"
#include "schema/series_names.h"

static bool wants_cpu(const struct segment *segment)
{
    return !(segment->kinds & (PLAIN_SLEEP_KINDS | KIND_BIT(KIND_BACKGROUND)));
}

// An estimated wait has no length of its own, and interrupts nothing. KIND_WORKING stands for none.
static enum kind dated_kind(const struct segment *segment)
{
    if (!segment->estimated)
        return segment->kind;
    return __builtin_ctz((segment->kinds & DATED_KINDS) | KIND_BIT(KIND_WORKING));
}

static void add_lane(struct stalls *stalls, const struct lane *lane, uint32_t process_id)
{
    g_autoptr(GArray) parts = spans_new();
    struct span stretch = {0};
    enum kind stretch_kind = KIND_WORKING;
    size_t next_pause = ranges_seek(lane->stopped, lane->life.start_ns);
    for (guint i = 0; i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        if (segment->kind == KIND_IDLE && segment->activity == ACTIVITY_ASLEEP) {
            stalls->asleep_ns += span_length(segment_span(segment));
            continue;
        }
        int64_t free_ns = span_length(segment_span(segment)) -
                          ranges_overlap_in_turn(lane->stopped, &next_pause, segment_span(segment));
        stalls->running_ns += segment->activity == ACTIVITY_RUNNING ? free_ns : 0;
        stalls->wanting_ns += wants_cpu(segment) ? free_ns : 0;
        if (segment->kind == KIND_WORKING ||
            (segment->kind == KIND_IDLE && segment->activity != ACTIVITY_RUNNING))
            continue;
        struct stall_total *total = &stalls->of[segment->kind];
        tally_add(total->processes, process_id, free_ns);
        ranges_gaps(lane->stopped, segment_span(segment), g_array_set_size(parts, 0));
        for (guint j = 0; j < parts->len; j++) {
            struct span part = g_array_index(parts, struct span, j);
            total->total_ns += span_length(part);
            tally_add(total->stacks, segment->stack_id, span_length(part));

            enum kind kind = dated_kind(segment);
            bool goes_on = kind == stretch_kind && part.start_ns == stretch.end_ns;
            stretch = (struct span){goes_on ? stretch.start_ns : part.start_ns, part.end_ns};
            stretch_kind = kind;
            if (kind != KIND_WORKING &&
                span_length(stretch) > span_length(stalls->of[kind].longest))
                stalls->of[kind].longest = stretch;
        }
    }
}

enum { RUNNING, QUEUED, FELT, WANTING };

struct crowd {
    const GArray *stopped, *bound;
    GHashTable *felt; // see queued_find_felt
    struct stalls *stalls;
    size_t next_pause, next_bound;
    int64_t busy_ns, side_by_side_ns;
};

static unsigned classify(const struct segment *segment, const void *data)
{
    const struct crowd *crowd = data;
    bool queued = segment_is_queued(segment);
    bool felt = queued && g_hash_table_contains(crowd->felt, segment);
    return (unsigned)(segment->activity == ACTIVITY_RUNNING) << RUNNING |
           (unsigned)queued << QUEUED | (unsigned)felt << FELT |
           (unsigned)wants_cpu(segment) << WANTING;
}

static void count_crowd(const struct census *census, void *data)
{
    struct crowd *crowd = data;
    struct span span = census->span;
    int64_t length_ns =
        span_length(span) - ranges_overlap_in_turn(crowd->stopped, &crowd->next_pause, span);
    int64_t free_ns =
        span_length(span) - ranges_overlap_in_turn(crowd->bound, &crowd->next_bound, span);

    int64_t cpus = census->cpus > 0 ? census->cpus : INT32_MAX;
    double spare_cpus = MAX(0, cpus - census->counts[RUNNING]);
    crowd->stalls->denied_ns += (int64_t)(free_ns * MIN(census->counts[QUEUED], spare_cpus));
    crowd->stalls->felt_ns += (int64_t)(free_ns * MIN(census->counts[FELT], spare_cpus));
    crowd->side_by_side_ns += (int64_t)(length_ns * MIN(census->counts[WANTING], cpus));
    crowd->busy_ns += (int64_t)(length_ns * MIN(census->counts[WANTING], 1));
}

// The set of spans in which free CPUs would have given it no more time: those in which it was
// `stopped`, and the periods in which it used up its quota.
static GArray *bound_spans(const struct analysis *analysis, GArray *stopped)
{
    GArray *spans = g_array_copy(stopped);
    for (guint p = 0; p < analysis->processes->len; p++) {
        struct rows rows =
            analysis->index->processes[analysis_process(analysis, p)->process_id].throttles;
        for (size_t i = 0; i < rows.count; i++) {
            const struct throttle *row = &analysis->recording->throttles[rows.at[i]];
            if (row->period_ns > 0)
                g_array_append_vals(spans,
                                    &(struct span){row->start_ns - row->period_ns, row->end_ns}, 1);
        }
    }
    if (spans->len > stopped->len)
        spans_unite(spans);
    return spans;
}

// In the time with no switches. Each process has the figure of its whole cgroup.
static int64_t polled_throttled_ns(const struct analysis *analysis)
{
    int64_t most_ns = 0;
    for (guint p = 0; p < analysis->processes->len; p++) {
        struct analysis *process = analysis_process(analysis, p);
        struct rows rows = analysis->index->processes[process->process_id].throttles;
        int64_t throttled_ns = 0;
        for (size_t i = 0; i < rows.count; i++) {
            const struct throttle *row = &analysis->recording->throttles[rows.at[i]];
            throttled_ns += row->throttled_ns *
                            share_without_switches(timeline_of(process),
                                                   (struct span){row->start_ns, row->end_ns});
        }
        most_ns = MAX(most_ns, throttled_ns);
    }
    return most_ns;
}

static void add_polled(struct stall_total *total, int64_t ns)
{
    total->total_ns += ns;
    total->examined = true;
    total->evidence = MAX(total->evidence, EVIDENCE_SAMPLED);
}

// Where switches were shed, the kernel's totals still say how long threads waited, though not when.
static void add_polls(struct stalls *stalls, struct analysis *analysis, GArray *felt_spans)
{
    const struct recording *recording = analysis->recording;
    const struct timeline *timeline = timeline_of(analysis);
    int64_t throttled_ns = polled_throttled_ns(analysis);
    int64_t queued_ns = 0, felt_ns = 0, ran_ns = 0, polled_cpu_ns = 0, busiest_ns = 0;
    for (size_t i = 0; i < timeline->lane_count; i++) {
        uint32_t thread_id = timeline->lanes[i].thread_id;
        uint32_t process_id = recording->threads[thread_id].process_id;
        struct polled polled =
            queued_by_polls(analysis_find(analysis, process_id), thread_id, felt_spans);
        tally_add(stalls->of[KIND_RUNQUEUE].processes, process_id, polled.queued_ns);
        queued_ns += polled.queued_ns;
        felt_ns += polled.felt_ns;
        ran_ns += polled.ran_ns;
        polled_cpu_ns += polled.cpu_ns;
        busiest_ns = MAX(busiest_ns, polled.felt_ns + polled.ran_ns);
    }
    // A cgroup's figure is for all its processes, and these lost no more than they queued for.
    // That is unknown if its work is done by threads that live too briefly to be polled.
    int64_t unpolled_ns = analysis_sampled_ns(analysis) - polled_cpu_ns;
    if (unpolled_ns < MAX(CPU_MISMATCH_NS, polled_cpu_ns))
        throttled_ns = MIN(throttled_ns, queued_ns);
    if (throttled_ns > 0 ||
        (!stalls->of[KIND_THROTTLE].examined && analysis_has(analysis, SOURCE_THROTTLE)))
        add_polled(&stalls->of[KIND_THROTTLE], throttled_ns);
    queued_ns = MAX(0, queued_ns - throttled_ns);
    if (ran_ns > 0)
        add_polled(&stalls->of[KIND_RUNQUEUE], queued_ns);
    stalls->wanting_ns += queued_ns + throttled_ns;
    stalls->running_ns += ran_ns;

    // Threads that outnumber their CPUs, or hand work to each other, queue behind one another. So
    // only waiting beyond what the process itself ran is surely another's doing, or one thread's
    // waiting beyond what the others ran.
    int64_t polled_ns =
        span_length(timeline->span) - spans_length(timeline->known[KIND_WORKING].covered);
    int64_t cpus = census_processors(analysis);
    int64_t room_ns = cpus == NONE ? 0 : MAX(0, cpus * polled_ns - ran_ns);
    felt_ns = CLAMP(MAX(felt_ns, busiest_ns) - throttled_ns - ran_ns, 0, room_ns);
    stalls->felt_ns += felt_ns;
    stalls->denied_ns += CLAMP(queued_ns - ran_ns, felt_ns, room_ns);
}

// The most that the recorder can have taken from the program in the set `spans`.
static int64_t recorder_cpu_ns(struct analysis *analysis, const GArray *spans)
{
    const GArray *levels = levels_of(analysis->all, SERIES_RECORDER_CPU);
    if (levels->len == 0)
        return 0;
    // Before its first reading it is busy starting.
    int64_t first_ns = g_array_index(levels, struct level, 0).start_ns;
    double cpu_ns = (double)ranges_overlap(spans, (struct span){INT64_MIN, first_ns});
    for (guint i = 0; i < levels->len; i++) {
        const struct level *level = &g_array_index(levels, struct level, i);
        cpu_ns += MIN(level->value * (double)span_length(level_span(level)),
                      MAX(level->value, 1) * (double)ranges_overlap(spans, level_span(level)));
    }
    return (int64_t)cpu_ns;
}

static void *stalls_run(struct analysis *analysis)
{
    const struct timeline *timeline = timeline_of(analysis);
    struct stalls *stalls = g_new0(struct stalls, 1);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct knowledge *known = &timeline->known[kind];
        stalls->of[kind] = (struct stall_total){
            .examined = kind != KIND_STW && kind < KIND_WORKING && known->covered->len > 0,
            .evidence = kind == KIND_IDLE ? EVIDENCE_SAMPLED : known->evidence,
            .stacks = tally_new(),
            .processes = tally_new(),
        };
    }
    stalls->rivals = tally_new();
    g_autoptr(GHashTable) felt = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) felt_spans = spans_new();
    for (size_t i = 0; i < timeline->lane_count; i++) {
        const struct lane *lane = &timeline->lanes[i];
        add_lane(stalls, lane, analysis->recording->threads[lane->thread_id].process_id);
        queued_find_felt(analysis, lane, &(struct felt){felt, felt_spans, stalls->rivals});
    }
    stalls->of[KIND_IDLE].examined = stalls->of[KIND_IDLE].total_ns > 0;

    // One process's pause does not stop a group.
    g_autoptr(GArray) stopped = analysis->parts ? spans_new() : g_array_ref(timeline->stopped);
    g_autoptr(GArray) bound = bound_spans(analysis, stopped);
    struct crowd crowd = {stopped, bound, felt, stalls};
    census_take(analysis, classify, count_crowd, &crowd);
    stalls->parallelism = crowd.busy_ns ? (double)crowd.side_by_side_ns / crowd.busy_ns : 1;
    add_polls(stalls, analysis, felt_spans);
    spans_unite(felt_spans);
    if (stalls->felt_ns > 0)
        stalls->felt_ns = MAX(0, stalls->felt_ns - recorder_cpu_ns(analysis, felt_spans));
    return stalls;
}

static void stalls_free(void *result)
{
    struct stalls *stalls = result;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        tally_free(stalls->of[kind].stacks);
        tally_free(stalls->of[kind].processes);
    }
    tally_free(stalls->rivals);
    g_free(stalls);
}

const struct stalls *stalls_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {stalls_run, stalls_free};
    return analysis_result(analysis, &analyzer);
}

// How much of what a group's parts would each put down to other tasks is not the other parts'
// doing.
static void *share_of_strangers_run(struct analysis *group)
{
    int64_t parts_ns = 0;
    for (guint i = 0; i < group->parts->len; i++)
        parts_ns += stalls_of(group->parts->pdata[i])->felt_ns;
    double share = MIN(1, (double)stalls_of(group)->felt_ns / (double)MAX(parts_ns, 1));
    return g_memdup2(&share, sizeof share);
}

int64_t stalls_taken_by_strangers_ns(struct analysis *analysis)
{
    static const struct analyzer analyzer = {share_of_strangers_run, g_free};
    // The other programs are no part of a subject that the user has picked.
    struct analysis *kin = analysis->options.pid == NONE ? analysis->all : analysis->pool;
    double taken_ns = (double)stalls_of(analysis)->felt_ns;
    if (kin != analysis && taken_ns > 0)
        taken_ns *= *(const double *)analysis_result(kin, &analyzer);
    return (int64_t)taken_ns;
}
