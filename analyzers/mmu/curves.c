// Processors are those that the runtime uses (GOMAXPROCS, capabilities, schedulers), or else the
// CPUs of the affinity mask. A curve has the weakest evidence of its inputs. No window includes
// time in which a source was off, and the two sides of a gap are never joined. Waits that are known
// only as totals are spread over their interval, so `effective` has no window so short that this
// could misplace a tenth of it.
#include "analyzers/mmu/curves.h"

#include "analyzers/ranges.h"
#include "analyzers/service.h"
#include "analyzers/spikes/spikes.h"
#include "analyzers/tally.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/census.h"
#include "analyzers/timeline/knowledge.h"

#include <math.h>

const char *const curve_names[] = {"stw",         "runtime", "effective", "worst-thread",
                                   "main-thread", "service", "custom",    NULL};

#define OWN_GC_KINDS (KIND_BIT(KIND_ASSIST) | KIND_BIT(KIND_SWEEP) | KIND_BIT(KIND_LOCAL_GC))
#define GC_KINDS (OWN_GC_KINDS | KIND_BIT(KIND_BACKGROUND))
#define THREAD_KINDS (KIND_BIT(KIND_STW) | OWN_GC_KINDS)
#define WAIT_KINDS                                                                                 \
    (KIND_BIT(KIND_THROTTLE) | KIND_BIT(KIND_RUNQUEUE) | KIND_BIT(KIND_LOCK) |                     \
     KIND_BIT(KIND_BLOCKED))
#define RUNTIME_KINDS (KIND_BIT(KIND_STW) | GC_KINDS)

// Each thread's strand repeats all the pauses and gaps. Beyond this many in all, only the threads
// that lost most time get one, but no fewer than the second figure.
enum { MOST_REPEATS = 250000, LEAST_STRANDS = 256 };

enum { TAKEN, WORKING, WANTING };

struct sweep {
    uint32_t kinds; // that take a processor
    bool effective;
    GArray *steps;
};

// All of a segment's kinds count, not only the first: a collector's worker that is preempted or
// faults still holds its processor, which is how Go counts too.
static unsigned classify(const struct segment *segment, const void *data)
{
    const struct sweep *sweep = data;
    unsigned bits = (segment->kinds & sweep->kinds ? 1U : 0) << TAKEN;
    if (sweep->effective) {
        bits |= (unsigned)(segment->kind == KIND_WORKING) << WORKING;
        bits |= (unsigned)!(segment->kinds & (KIND_BIT(KIND_IDLE) | KIND_BIT(KIND_BACKGROUND)))
                << WANTING;
    }
    return bits;
}

static void add_step(const struct census *census, void *data)
{
    const struct sweep *sweep = data;
    double utilization = 1;
    if (census->processors > 0)
        utilization = MAX(0, 1 - census->counts[TAKEN] / census->processors);

    double room = census->counts[WANTING];
    room = census->processors > 0 ? MIN(room, census->processors) : room;
    room = census->cpus > 0 ? MIN(room, census->cpus) : room;
    // Less than one thread wants to run if one does for a part of the time. The rest is no loss.
    double idle = MAX(0, 1 - room);
    utilization = MIN(utilization, (census->counts[WORKING] + idle) / (room + idle));
    steps_set(sweep->steps, census->span.start_ns, utilization);
}

// Takes a census in which `kinds` take a processor.
static GArray *sweep_steps(struct analysis *analysis, uint32_t kinds, bool effective)
{
    struct sweep sweep = {kinds, effective, steps_new(timeline_of(analysis)->span.start_ns)};
    census_take(analysis, classify, add_step, &sweep);
    return sweep.steps;
}

// 0 in segments that have any of `kinds`.
static GArray *lane_steps(const struct timeline *timeline, const struct lane *lane, uint32_t kinds)
{
    GArray *steps = steps_new(timeline->span.start_ns);
    for (guint i = 0; i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        if (segment->kinds & kinds) {
            steps_set(steps, segment->start_ns, 0);
            steps_set(steps, segment->end_ns, 1);
        }
    }
    return steps;
}

// Takes `steps`.
static void add_strand(struct curve *curve, const struct timeline *timeline, GArray *steps,
                       const struct lane *lane)
{
    if (curve->kinds & KIND_BIT(KIND_STW))
        steps_stop(steps, timeline->stopped);
    g_array_append_vals(curve->strands, &(struct strand){steps, lane}, 1);
}

void curve_free(struct curve *curve)
{
    if (!curve)
        return;
    for (guint i = 0; i < curve->strands->len; i++)
        g_array_unref(g_array_index(curve->strands, struct strand, i).steps);
    g_array_unref(curve->strands);
    g_clear_pointer(&curve->known.covered, g_array_unref);
    g_free(curve);
}

// A curve with no strands yet, over those of `kinds` that were examined.
static struct curve *curve_new(const struct timeline *timeline, enum curve_id id, uint32_t kinds)
{
    struct curve *curve = g_new0(struct curve, 1);
    curve->id = id;
    curve->strands = g_array_new(false, false, sizeof(struct strand));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (kinds & KIND_BIT(kind) && knowledge_narrow(&curve->known, &timeline->known[kind]))
            curve->kinds |= KIND_BIT(kind);
    return curve;
}

static bool is_known(const struct curve *curve)
{
    return curve->known.covered && curve->known.covered->len > 0;
}

// Completes a curve, or frees it and returns NULL if nothing is known of it.
static struct curve *finish(struct curve *curve, struct analysis *analysis)
{
    const struct timeline *timeline = timeline_of(analysis);
    if (!is_known(curve)) {
        curve_free(curve);
        return NULL;
    }
    // At 999 Hz the limit is a hair over 50 ms, and a window of 50 ms should still be given.
    if (curve->known.sampled)
        curve->shortest_ns = timeline->period_ns * SAMPLED_WINDOW_PERIODS / 100 * 99;
    if (curve->kinds & WAIT_KINDS) {
        struct analysis *subject = curve->id == CURVE_EFFECTIVE ? analysis->pool : analysis;
        curve->shortest_ns = MAX(curve->shortest_ns, timeline_of(subject)->blur_ns / 100 * 99);
    }
    if (curve->strands->len > 0)
        return curve;

    curve->only_stw = curve->kinds & KIND_BIT(KIND_STW);
    if (curve->only_stw && curve->id != CURVE_STW) {
        struct strand strand =
            g_array_index(curve_of(analysis, CURVE_STW)->strands, struct strand, 0);
        g_array_ref(strand.steps);
        g_array_append_val(curve->strands, strand);
    } else {
        add_strand(curve, timeline, steps_new(timeline->span.start_ns), NULL);
    }
    return curve;
}

static struct curve *of_processors(struct analysis *analysis, enum curve_id id, uint32_t kinds)
{
    const struct timeline *timeline = timeline_of(analysis);
    struct curve *curve = curve_new(timeline, id, kinds);
    uint32_t seen = 0;
    for (size_t i = 0; i < timeline->lane_count; i++)
        seen |= timeline->lanes[i].kinds & curve->kinds;
    if (seen && census_processors(analysis) == NONE) {
        curve_free(curve);
        return NULL;
    }
    if (seen)
        add_strand(curve, timeline, sweep_steps(analysis, curve->kinds, false), NULL);
    return finish(curve, analysis);
}

// Returns a struct share of the time in `kinds` for each lane that has any, by its index, greatest
// first. With a `tid`, it is for that thread alone.
static GArray *lanes_by_loss(struct analysis *analysis, uint32_t kinds, int64_t tid)
{
    const struct timeline *timeline = timeline_of(analysis);
    g_autoptr(Tally) lost = tally_new();
    for (uint32_t i = 0; i < timeline->lane_count; i++) {
        const struct lane *lane = &timeline->lanes[i];
        if (!(lane->kinds & kinds) ||
            (tid != NONE && analysis->recording->threads[lane->thread_id].tid != tid))
            continue;
        for (guint j = 0; j < lane->segments->len; j++) {
            const struct segment *segment = &g_array_index(lane->segments, struct segment, j);
            if (segment->kinds & kinds)
                tally_add(lost, i, span_length(segment_span(segment)));
        }
    }
    return tally_shares(lost);
}

// Of the one thread with `tid`, or with NONE of whichever is worst.
static struct curve *of_threads(struct analysis *analysis, enum curve_id id, uint32_t kinds,
                                int64_t tid)
{
    const struct timeline *timeline = timeline_of(analysis);
    struct curve *curve = curve_new(timeline, id, kinds);
    g_autoptr(GArray) lanes = lanes_by_loss(analysis, curve->kinds, tid);
    size_t repeats = timeline->stopped->len + (is_known(curve) ? curve->known.covered->len : 0);
    size_t most = MAX(LEAST_STRANDS, MOST_REPEATS / MAX(repeats, 1));
    if (lanes->len > most)
        curve->known.evidence = EVIDENCE_LOWER_BOUND;
    for (guint i = 0; i < MIN(lanes->len, most); i++) {
        const struct lane *lane = &timeline->lanes[g_array_index(lanes, struct share, i).id];
        add_strand(curve, timeline, lane_steps(timeline, lane, curve->kinds), lane);
    }
    return finish(curve, analysis);
}

// A collector that works beside the program also stops it now and then. If that was not watched,
// the true curve may be lower. `curve` may be NULL.
static struct curve *allow_for_unseen_pauses(struct curve *curve, struct analysis *analysis)
{
    uint32_t concurrent = GC_KINDS & ~KIND_BIT(KIND_LOCAL_GC);
    if (curve && curve->kinds & concurrent && timeline_of(analysis)->pauses.covered->len == 0)
        curve->known.evidence = EVIDENCE_LOWER_BOUND;
    return curve;
}

static void *run_stw(struct analysis *analysis)
{
    return of_processors(analysis, CURVE_STW, KIND_BIT(KIND_STW));
}

static void *run_runtime(struct analysis *analysis)
{
    return allow_for_unseen_pauses(of_processors(analysis, CURVE_RUNTIME, RUNTIME_KINDS), analysis);
}

static void *run_pool_steps(struct analysis *pool)
{
    return sweep_steps(pool, 0, true);
}

// The processes of a pool share their CPUs as threads do. Each one's collector is its own.
static GArray *effective_steps(struct analysis *analysis)
{
    static const struct analyzer of_pool = {run_pool_steps, (GDestroyNotify)g_array_unref};
    if (!analysis->pool->parts)
        return sweep_steps(analysis, GC_KINDS, true);
    const GArray *shared = analysis_result(analysis->pool, &of_pool);
    if (analysis->parts)
        return g_array_ref((GArray *)shared);
    g_autoptr(GArray) own = sweep_steps(analysis, GC_KINDS, false);
    return steps_least(own, shared);
}

static void *run_effective(struct analysis *analysis)
{
    const struct timeline *timeline = timeline_of(analysis);
    if (timeline->known[KIND_WORKING].covered->len == 0)
        return NULL;
    struct curve *curve = curve_new(
        timeline, CURVE_EFFECTIVE, RUNTIME_KINDS | KIND_BIT(KIND_RUNQUEUE) | KIND_BIT(KIND_FROZEN));
    // These lower the curve where they are seen, but a gap in one of them is no gap in the curve.
    static const enum kind besides[] = {KIND_THROTTLE, KIND_FAULT, KIND_SPIN, KIND_LOCK,
                                        KIND_BLOCKED};
    for (size_t i = 0; i < G_N_ELEMENTS(besides); i++) {
        const struct knowledge *known = &timeline->known[besides[i]];
        if (known->covered->len > 0) {
            curve->kinds |= KIND_BIT(besides[i]);
            curve->known.evidence = MAX(curve->known.evidence, known->evidence);
            curve->known.sampled |= known->sampled;
        }
    }
    if (analysis->parts)
        g_array_append_vals(curve->strands, &(struct strand){effective_steps(analysis)}, 1);
    else
        add_strand(curve, timeline, effective_steps(analysis), NULL);
    return finish(curve, analysis);
}

static void *run_worst_thread(struct analysis *analysis)
{
    return allow_for_unseen_pauses(of_threads(analysis, CURVE_WORST_THREAD, THREAD_KINDS, NONE),
                                   analysis);
}

// Where each thread has a heap of its own, the first one's pauses are the ones that users feel.
static void *run_main_thread(struct analysis *analysis)
{
    int64_t pid = analysis->recording->processes[analysis->process_id].pid;
    if (pid == NONE || !analysis_has(analysis, SOURCE_THREAD_PAUSES))
        return NULL;
    return of_threads(analysis, CURVE_MAIN_THREAD, THREAD_KINDS, pid);
}

static void *run_service(struct analysis *subject)
{
    const struct spikes *spikes = spikes_of(subject);
    if (spikes->covered->len == 0)
        return NULL;
    struct curve *curve = curve_new(timeline_of(subject), CURVE_SERVICE, 0);
    curve->known = (struct knowledge){g_array_copy(spikes->covered), spikes->evidence};
    GArray *steps = steps_new(timeline_of(subject)->span.start_ns);
    g_autoptr(GArray) seen = spans_intersect(spikes->spans, spikes->covered);
    steps_stop(steps, seen);
    g_array_append_vals(curve->strands, &(struct strand){steps}, 1);
    return curve;
}

static void *run_custom(struct analysis *analysis)
{
    uint32_t kinds = analysis->options.include;
    struct curve *curve = analysis->options.per_thread
                              ? of_threads(analysis, CURVE_CUSTOM, kinds, NONE)
                              : of_processors(analysis, CURVE_CUSTOM, kinds);
    if (curve && curve->kinds != kinds)
        curve->known.evidence = EVIDENCE_LOWER_BOUND;
    return curve;
}

static void free_result(void *curve)
{
    curve_free(curve);
}

const struct curve *curve_of(struct analysis *analysis, enum curve_id id)
{
    static const struct analyzer analyzers[CURVE_COUNT] = {
        {run_stw, free_result},         {run_runtime, free_result},
        {run_effective, free_result},   {run_worst_thread, free_result},
        {run_main_thread, free_result}, {run_service, free_result},
        {run_custom, free_result},
    };
    return analysis_result(id == CURVE_SERVICE ? analysis->service->subject : analysis,
                           &analyzers[id]);
}

static bool has_collector(struct analysis *process)
{
    const struct timeline *timeline = timeline_of(process);
    uint32_t seen = 0;
    for (size_t i = 0; i < timeline->lane_count; i++)
        seen |= timeline->lanes[i].kinds;
    return timeline->stops->len > 0 || seen & GC_KINDS;
}

GPtrArray *curve_subjects(const struct analysis *analysis, enum curve_id id)
{
    GPtrArray *subjects = g_ptr_array_new();
    if (id == CURVE_SERVICE) {
        g_ptr_array_add(subjects, analysis->service->subject);
        return subjects;
    }
    g_autoptr(GHashTable) pools = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < analysis->processes->len; i++) {
        struct analysis *process = analysis_process(analysis, i);
        if (id != CURVE_EFFECTIVE || analysis->options.pid != NONE || has_collector(process))
            g_ptr_array_add(subjects, process);
        else if (g_hash_table_add(pools, process->pool))
            g_ptr_array_add(subjects, process->pool);
    }
    return subjects;
}

struct curve *curve_worst(const struct analysis *analysis, enum curve_id id)
{
    g_autoptr(GPtrArray) subjects = curve_subjects(analysis, id);
    int64_t start_ns = analysis_span(analysis).start_ns;
    struct curve *worst = g_new(struct curve, 1);
    *worst = (struct curve){id, .known = {spans_new()},
                            .strands = g_array_new(false, false, sizeof(struct strand)),
                            .only_stw = true};
    for (guint i = 0; i < subjects->len; i++) {
        const struct curve *curve = curve_of(subjects->pdata[i], id);
        if (!curve)
            continue;
        worst->kinds |= curve->kinds;
        worst->shortest_ns = MAX(worst->shortest_ns, curve->shortest_ns);
        worst->only_stw &= curve->only_stw;
        knowledge_append(&worst->known, &curve->known);
        for (guint n = 0; n < curve->strands->len; n++) {
            struct strand strand = g_array_index(curve->strands, struct strand, n);
            if (worst->strands->len > 0 && strand.steps->len == 1 &&
                g_array_index(strand.steps, struct step, 0).utilization == 1)
                continue;
            strand.steps = steps_within(strand.steps, curve->known.covered, start_ns);
            g_array_append_val(worst->strands, strand);
        }
    }
    spans_unite(worst->known.covered);
    if (is_known(worst))
        return worst;
    curve_free(worst);
    return NULL;
}

// Keeps a window if it is among the point's worst, and overlaps none that is worse.
static void offer_window(struct point *point, struct window window, const struct lane *lane)
{
    struct point old = *point;
    point->mmu.worst_count = 0;
    bool placed = false;
    for (size_t i = 0; i < old.mmu.worst_count || !placed;) {
        bool now = !placed &&
                   (i == old.mmu.worst_count || window.utilization < old.mmu.worst[i].utilization);
        struct window next = now ? window : old.mmu.worst[i];
        const struct lane *next_lane = now ? lane : old.lanes[i++];
        placed |= now;

        bool fits = point->mmu.worst_count < WORST_WINDOWS &&
                    (point->mmu.worst_count == 0 || next.utilization < 1);
        for (size_t j = 0; j < point->mmu.worst_count; j++)
            fits &= span_length(span_clip(point->mmu.worst[j].span, next.span)) == 0;
        if (fits) {
            point->lanes[point->mmu.worst_count] = next_lane;
            point->mmu.worst[point->mmu.worst_count++] = next;
        }
    }
}

// Shortens a window that is longer than all of `covered` to the longest unbroken part of it.
static int64_t fit_window(const GArray *covered, int64_t window_ns)
{
    const struct span *all = (const struct span *)covered->data;
    if (covered->len == 0 || window_ns < all[covered->len - 1].end_ns - all[0].start_ns)
        return window_ns;
    return span_length(ranges_longest(covered));
}

struct point curve_measure(const struct curve *curve, struct span span, int64_t window_ns)
{
    g_autoptr(GArray) chosen = spans_new();
    g_array_append_val(chosen, span);
    g_autoptr(GArray) covered = spans_intersect(curve->known.covered, chosen);
    window_ns = fit_window(covered, window_ns);

    struct point point = {0};
    for (guint i = 0; i < curve->strands->len && window_ns >= curve->shortest_ns; i++) {
        const struct strand *strand = &g_array_index(curve->strands, struct strand, i);
        struct mmu mmu = mmu_measure(strand->steps, covered, window_ns);
        for (size_t j = 0; j < mmu.worst_count; j++)
            offer_window(&point, mmu.worst[j], strand->lane);
        for (size_t j = 0; j < QUANTILES; j++)
            if (i == 0 || mmu.quantiles[j] < point.mmu.quantiles[j])
                point.mmu.quantiles[j] = mmu.quantiles[j];
    }
    return point;
}

double curve_least(const struct curve *curve, struct span span, int64_t window_ns)
{
    struct point point = curve_measure(curve, span, window_ns);
    return point.mmu.worst_count ? point.mmu.worst[0].utilization : NAN;
}

// 0 wherever `kind` wins, which it never does in a pause.
static GArray *winning_steps(const struct timeline *timeline, const struct lane *lane,
                             enum kind kind)
{
    g_autoptr(GArray) parts = spans_new();
    for (guint i = 0; i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        if (segment->kind == kind)
            ranges_gaps(lane->stopped, segment_span(segment), parts);
    }
    GArray *steps = steps_new(timeline->span.start_ns);
    for (guint i = 0; i < parts->len; i++) {
        steps_set(steps, g_array_index(parts, struct span, i).start_ns, 0);
        steps_set(steps, g_array_index(parts, struct span, i).end_ns, 1);
    }
    return steps;
}

// The spans of the set `covered` that touch a lane, which is not empty.
static GArray *covered_near(const GArray *covered, const struct lane *lane)
{
    const struct span *all = (const struct span *)covered->data;
    const struct segment *segments = (const struct segment *)lane->segments->data;
    GArray *near = spans_new();
    for (size_t i = ranges_seek(covered, segments[0].start_ns);
         i < covered->len && all[i].start_ns < segments[lane->segments->len - 1].end_ns; i++)
        g_array_append_val(near, all[i]);
    return near;
}

struct window curve_worst_burst(const struct timeline *timeline, enum kind kind, int64_t window_ns)
{
    struct window worst = {.utilization = 1};
    for (size_t i = 0; i < timeline->lane_count; i++) {
        if (!(timeline->lanes[i].kinds & KIND_BIT(kind)))
            continue;
        g_autoptr(GArray) steps = winning_steps(timeline, &timeline->lanes[i], kind);
        g_autoptr(GArray) near = covered_near(timeline->known[kind].covered, &timeline->lanes[i]);
        struct mmu mmu = mmu_measure(steps, near, window_ns);
        if (mmu.worst_count && mmu.worst[0].utilization < worst.utilization)
            worst = mmu.worst[0];
    }
    return worst;
}
