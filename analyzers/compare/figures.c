#include "analyzers/compare/figures.h"

#include "analyzers/memory/memory.h"
#include "analyzers/pauses/attribution.h"
#include "analyzers/ranges.h"
#include "analyzers/series/cpu_samples.h"
#include "analyzers/spikes/blame.h"
#include "analyzers/spikes/requests.h"
#include "analyzers/spikes/spikes.h"
#include "analyzers/summary.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/census.h"

#include <math.h>

enum { RUNNING, QUEUED };

// A quota is part of how a program is run, and is no accident of one run.
static unsigned running_or_queued(const struct segment *segment, G_GNUC_UNUSED const void *unused)
{
    bool queued =
        segment->activity == ACTIVITY_RUNNABLE && !(segment->kinds & KIND_BIT(KIND_THROTTLE));
    return (segment->activity == ACTIVITY_RUNNING) << RUNNING | queued << QUEUED;
}

static void add_if_starved(const struct census *census, void *starved)
{
    // Where threads count by shares, so does the time.
    double spare = census->cpus ? (double)census->cpus - census->counts[RUNNING] : 1;
    double share = MIN(1, MIN(census->counts[QUEUED], spare));
    struct span span = census->span;
    span.end_ns = span.start_ns + (int64_t)(share * (double)span_length(span));
    if (span_length(span) > 0)
        g_array_append_val(starved, span);
}

struct run run_begin(struct analysis *analysis, int64_t block_ns)
{
    struct run run = {analysis, block_ns, spans_new()};
    for (enum curve_id id = 0; id < CURVE_CUSTOM; id++)
        run.curves[id] = curve_worst(analysis, id);
    census_take(analysis, running_or_queued, add_if_starved, run.starved);
    spans_unite(run.starved);
    return run;
}

void run_clear(struct run *run)
{
    g_array_unref(run->starved);
    for (enum curve_id id = 0; id < CURVE_CUSTOM; id++)
        curve_free(run->curves[id]);
}

static size_t block_count(struct run run)
{
    return span_length(timeline_of(run.analysis)->span) / run.block_ns;
}

// The block after the last is what is left over, and may be empty.
static struct span block_at(struct run run, size_t block)
{
    struct span whole = timeline_of(run.analysis)->span;
    int64_t start_ns = whole.start_ns + (int64_t)block * run.block_ns;
    return span_clip(whole, (struct span){start_ns, start_ns + run.block_ns});
}

// The time in which a block was examined; NAN if it is too little to stand for the block.
static double watched_ns(struct run run, const GArray *covered, struct span block)
{
    int64_t ns = ranges_overlap(covered, block);
    return 2 * ns > run.block_ns && span_length(block) == run.block_ns ? ns : NAN;
}

struct figure figure_of_curve(struct run run, enum curve_id id, int64_t window_ns)
{
    const struct curve *curve = run.curves[id];
    if (!curve)
        return (struct figure){NAN};
    struct figure figure = {curve_least(curve, SPAN_ALL, window_ns)};
    for (size_t i = 0; i < block_count(run); i++) {
        struct span block = block_at(run, i);
        if (watched_ns(run, curve->known.covered, block) >= window_ns)
            spread_add(&figure.blocks, curve_least(curve, block, window_ns));
    }
    return figure;
}

// Adds the starved time in `span` by kind, counted as summary_add counts all time.
static void add_starved(struct run run, struct span span, int64_t kind_ns[KIND_COUNT])
{
    const struct timeline *timeline = timeline_of(run.analysis);
    for (size_t i = ranges_seek(timeline->stopped, span.start_ns); i < timeline->stopped->len;
         i++) {
        struct span stop = g_array_index(timeline->stopped, struct span, i);
        if (stop.start_ns >= span.end_ns)
            break;
        kind_ns[KIND_STW] += ranges_overlap(run.starved, span_clip(stop, span));
    }
    g_autoptr(GArray) segments = segments_new();
    for (size_t lane = 0; lane < timeline->lane_count; lane++) {
        lane_segments(&timeline->lanes[lane], span, segments);
        for (size_t i = 0; i < segments->len; i++) {
            const struct segment *segment = &g_array_index(segments, struct segment, i);
            if (segment->kind != KIND_STW && segment->kind != KIND_IDLE)
                kind_ns[segment->kind] += ranges_overlap(run.starved, segment_span(segment));
        }
    }
}

void figures_of_kinds(struct run run, struct figure figures[KIND_COUNT])
{
    const struct timeline *timeline = timeline_of(run.analysis);
    memset(figures, 0, KIND_COUNT * sizeof *figures);
    for (size_t i = 0; i <= block_count(run); i++) {
        struct span block = block_at(run, i);
        struct summary summary = {0};
        summary_add(&summary, run.analysis, block);
        int64_t starved_ns[KIND_COUNT] = {0};
        add_starved(run, block, starved_ns);
        for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
            double ns = summary.kind_ns[kind];
            double block_ns = watched_ns(run, timeline->known[kind].covered, block);
            figures[kind].whole += ns;
            spread_add(&figures[kind].blocks, ns / block_ns);
            spread_add(&figures[kind].unstarved, (ns - starved_ns[kind]) / block_ns);
        }
    }
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        int64_t covered_ns = spans_length(timeline->known[kind].covered);
        figures[kind].whole = covered_ns ? figures[kind].whole / covered_ns : NAN;
    }
}

struct figure figure_of_steal(struct run run)
{
    struct span span = timeline_of(run.analysis)->span;
    struct figure figure = {memory_stolen_ns(run.analysis, span) / MAX(span_length(span), 1)};
    spread_add(&figure.blocks, figure.whole);
    return figure;
}

// A wait goes on while its thread spins, sleeps or is preempted in between. Returns false if some
// were too short to be recorded one by one.
static bool add_lock_waits(GArray *waits, const struct lane *lane)
{
    bool are_all = true;
    struct span *last = NULL;
    for (size_t i = 0; i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        if (!(segment->kinds & FIGURE_LOCK_KINDS))
            continue;
        if (segment->estimated && segment->activity == ACTIVITY_ASLEEP && segment->lock) {
            are_all = false;
            continue;
        }
        if (!last || last->end_ns != segment->start_ns)
            g_array_append_vals(waits, &(struct span){segment->start_ns}, 1);
        last = &g_array_index(waits, struct span, waits->len - 1);
        last->end_ns = segment->end_ns;
    }
    return are_all;
}

// By nearest rank, of at least one wait. Time in the set `left_out`, if there is one, is not
// counted.
static void find_quantiles(const struct span *waits, size_t count, const GArray *left_out,
                           double quantiles[FIGURE_QUANTILES])
{
    static const size_t percents[FIGURE_QUANTILES] = {50, 99, 100};
    g_autofree int64_t *lengths_ns = g_new(int64_t, count);
    for (size_t i = 0; i < count; i++)
        lengths_ns[i] = span_length(waits[i]) - (left_out ? ranges_overlap(left_out, waits[i]) : 0);
    qsort(lengths_ns, count, sizeof *lengths_ns, time_compare);
    for (size_t i = 0; i < FIGURE_QUANTILES; i++) {
        size_t rank = (count * percents[i] + 99) / 100;
        quantiles[i] = lengths_ns[rank - 1];
    }
}

void figures_of_waits(struct run run, enum wait_sort sort, struct figure figures[FIGURE_QUANTILES])
{
    const struct timeline *timeline = timeline_of(run.analysis);
    g_autoptr(GArray) waits = g_array_new(false, false, sizeof(struct span));
    for (size_t i = 0; sort == WAITS_PAUSES && i < timeline->stops->len; i++) {
        const struct stop *stop = &g_array_index(timeline->stops, struct stop, i);
        g_array_append_vals(waits, &(struct span){stop->start_ns, stop->end_ns}, 1);
    }
    bool are_all = true;
    for (size_t i = 0; sort == WAITS_LOCKS && i < timeline->lane_count; i++)
        are_all &= add_lock_waits(waits, &timeline->lanes[i]);
    g_array_sort(waits, time_compare);

    struct span *all = (struct span *)waits->data;
    double quantiles[FIGURE_QUANTILES], unstarved[FIGURE_QUANTILES];
    memset(figures, 0, FIGURE_QUANTILES * sizeof *figures);
    for (size_t block = 0, first = 0, end = 0; block < block_count(run); block++, first = end) {
        while (end < waits->len && all[end].start_ns < block_at(run, block).end_ns)
            end++;
        if (end == first)
            continue;
        find_quantiles(all + first, end - first, NULL, quantiles);
        find_quantiles(all + first, end - first, run.starved, unstarved);
        for (size_t i = 0; i < FIGURE_QUANTILES; i++) {
            spread_add(&figures[i].blocks, quantiles[i]);
            spread_add(&figures[i].unstarved, unstarved[i]);
        }
    }
    if (waits->len > 0)
        find_quantiles(all, waits->len, NULL, quantiles);
    for (size_t i = 0; i < FIGURE_QUANTILES; i++)
        figures[i].whole = waits->len > 0 ? quantiles[i] : NAN;
    // The long ones alone give only the longest.
    for (size_t i = 0; !are_all && i + 1 < FIGURE_QUANTILES; i++)
        figures[i] = (struct figure){NAN};
}

// Whether its thread mostly asked for a lock again and again, and others got it first.
static bool lost_races(struct run run, const struct spike *spike)
{
    struct analysis *process = analysis_find(run.analysis->all, spike->process_id);
    const struct lane *lane =
        process ? timeline_lane(timeline_of(process), spike->thread_id) : NULL;
    if (!lane || spike->blame->is_one_hold)
        return false;
    struct span span = spike_span(spike);
    int64_t lost_ns = 0;
    const struct segment *segment;
    for (size_t i = lane_seek(lane, span.start_ns); (segment = lane_segment(lane, i, span.end_ns));
         i++) {
        int64_t ns = span_length(span_clip(segment_span(segment), span));
        lost_ns += segment->kind == KIND_LOCK && ns < SPIKE_LEAST_NS ? ns : 0;
    }
    return 2 * lost_ns > span_length(span);
}

void figures_of_spikes(struct run run, struct figure *time, struct figure *longest)
{
    const struct spikes *spikes = spikes_of(run.analysis);
    double covered_ns = spans_length(spikes->covered);
    *time = (struct figure){covered_ns > 0 ? spans_length(spikes->spans) / covered_ns : NAN};
    *longest = (struct figure){covered_ns > 0 ? 0 : NAN};
    const struct spike *all = (const struct spike *)spikes->list->data;
    g_autoptr(GArray) sure = spans_new(), raced = spans_new();
    for (size_t i = 0; i < spikes->list->len; i++) {
        struct span span = spike_span(&all[i]);
        if (span_length(span) - ranges_overlap(run.starved, span) >= SPEED_RATIO * SPIKE_LEAST_NS)
            g_array_append_val(sure, span);
        if (lost_races(run, &all[i]))
            g_array_append_val(raced, span);
    }
    spans_unite(sure);
    spans_unite(raced);
    time->raced = spans_length(raced) / MAX(covered_ns, 1);
    g_autoptr(GArray) own = spans_subtract(sure, run.starved);
    for (size_t i = 0, next = 0; covered_ns > 0 && i <= block_count(run); i++) {
        struct span block = block_at(run, i);
        double most_ns = 0, block_ns = watched_ns(run, spikes->covered, block);
        for (; next < spikes->list->len && all[next].start_ns < block.end_ns; next++)
            most_ns = fmax(most_ns, span_length(spike_span(&all[next])));
        longest->whole = fmax(longest->whole, most_ns);
        spread_add(&longest->blocks, isnan(block_ns) ? NAN : most_ns);
        spread_add(&time->blocks, ranges_overlap(spikes->spans, block) / block_ns);
        spread_add(&time->unstarved, ranges_overlap(own, block) / block_ns);
    }
}

// No request can have lost more to other programs than its whole block did.
static void add_latency(struct figure *figure, int64_t length_ns, int64_t starved_ns)
{
    if (length_ns == NONE)
        return;
    spread_add(&figure->blocks, length_ns);
    spread_add(&figure->unstarved, MAX(0, length_ns - starved_ns));
}

void figures_of_requests(struct run run, struct figure *median, struct figure *tail)
{
    const struct requests *requests = requests_of(run.analysis);
    bool are_timed = requests && requests->latency.timed_count > 0;
    *median = (struct figure){are_timed ? requests->latency.p50_ns : NAN};
    *tail = (struct figure){are_timed ? requests->latency.p99_ns : NAN};
    for (size_t i = 0; are_timed && i < block_count(run); i++) {
        struct span block = block_at(run, i);
        struct latency latency = requests_latency(requests, run.analysis->recording, block);
        int64_t starved_ns = ranges_overlap(run.starved, block);
        add_latency(median, latency.p50_ns, starved_ns);
        add_latency(tail, latency.p99_ns, starved_ns);
    }
}

// By stack. Lack of a CPU is no fault of the code that it happened to, so it is left out.
static struct tally *stalls_in(const struct timeline *timeline, struct span span)
{
    struct tally *stacks = tally_new();
    g_autoptr(GArray) segments = segments_new();
    for (size_t lane = 0; lane < timeline->lane_count; lane++) {
        lane_segments(&timeline->lanes[lane], span, segments);
        for (size_t i = 0; i < segments->len; i++) {
            const struct segment *segment = &g_array_index(segments, struct segment, i);
            if (KIND_BIT(segment->kind) & FIGURE_STALL_KINDS && segment->stack_id)
                tally_add(stacks, segment->stack_id, span_length(segment_span(segment)));
        }
    }
    return stacks;
}

// A struct share for each symbol, or for each of the CHARGE_ ids.
static GArray *symbol_shares(struct analysis *analysis, enum symbol_sort sort, struct span span)
{
    if (sort == SYMBOLS_STALLS) {
        g_autoptr(Tally) stalls = stalls_in(timeline_of(analysis), span);
        return tally_sites(stalls, analysis->recording);
    }
    g_autoptr(Tally) stacks = sort == SYMBOLS_CPU ? cpu_samples_by_stack_in(analysis, span)
                                                  : attribution_charges(analysis, span);
    g_autoptr(GArray) shares = tally_shares(stacks);
    g_autoptr(Tally) leaves = tally_new();
    for (size_t i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        tally_add(leaves,
                  charge_name(share.id) ? share.id : stack_leaf(analysis->recording, share.id),
                  share.ns);
    }
    return tally_shares(leaves);
}

static struct figure *figure_named(GHashTable *figures, const char *name)
{
    if (!g_hash_table_contains(figures, name))
        g_hash_table_insert(figures, (char *)name, g_new0(struct figure, 1));
    return g_hash_table_lookup(figures, name);
}

GHashTable *figures_of_symbols(struct run run, enum symbol_sort sort, struct figure *total)
{
    const struct recording *recording = run.analysis->recording;
    GHashTable *figures = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GArray) covered =
        analysis_covered(run.analysis, SOURCE_SAMPLES, EVIDENCE_LOWER_BOUND);
    if (sort == SYMBOLS_PAUSES) {
        g_autoptr(GArray) sampled = covered;
        covered = spans_intersect(sampled, timeline_of(run.analysis)->pauses.covered);
    }
    double covered_ns = spans_length(covered);
    *total = (struct figure){covered_ns > 0 ? 0 : NAN};
    for (size_t i = 0; covered_ns > 0 && i <= block_count(run); i++) {
        double block_ns = watched_ns(run, covered, block_at(run, i));
        g_autoptr(GArray) shares = symbol_shares(run.analysis, sort, block_at(run, i));
        int64_t sum_ns = 0;
        for (size_t at = 0; at < shares->len; at++) {
            struct share share = g_array_index(shares, struct share, at);
            struct figure *figure = figure_named(figures, charge_symbol_name(recording, share.id));
            figure->whole += share.ns / covered_ns;
            spread_add(&figure->blocks, share.ns / block_ns);
            sum_ns += share.ns;
        }
        total->whole += sum_ns / covered_ns;
        spread_add(&total->blocks, sum_ns / block_ns);
    }
    // The blocks without a symbol are zeros, which add to its count alone.
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, figures);
    for (void *figure; g_hash_table_iter_next(&iterator, NULL, &figure);)
        ((struct figure *)figure)->blocks.count = total->blocks.count;
    return figures;
}
