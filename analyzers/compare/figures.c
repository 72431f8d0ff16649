#include "analyzers/compare/figures.h"

#include "analyzers/pauses/attribution.h"
#include "analyzers/ranges.h"
#include "analyzers/series/cpu_samples.h"
#include "analyzers/summary.h"

#include <math.h>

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
    const struct curve *curve = curve_of(run.analysis, id);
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

void figures_of_kinds(struct run run, struct figure figures[KIND_COUNT])
{
    const struct timeline *timeline = timeline_of(run.analysis);
    memset(figures, 0, KIND_COUNT * sizeof *figures);
    for (size_t i = 0; i <= block_count(run); i++) {
        struct span block = block_at(run, i);
        struct summary summary = {0};
        summary_add(&summary, run.analysis, block);
        for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
            figures[kind].whole += summary.kind_ns[kind];
            spread_add(&figures[kind].blocks,
                       summary.kind_ns[kind] /
                           watched_ns(run, timeline->known[kind].covered, block));
        }
    }
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        int64_t covered_ns = spans_length(timeline->known[kind].covered);
        figures[kind].whole = covered_ns ? figures[kind].whole / covered_ns : NAN;
    }
}

// A wait goes on while its thread spins, sleeps or is preempted in between.
static void add_lock_waits(GArray *waits, const struct lane *lane)
{
    struct span *last = NULL;
    for (size_t i = 0; i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        if (!(segment->kinds & FIGURE_LOCK_KINDS))
            continue;
        if (!last || last->end_ns != segment->start_ns)
            g_array_append_vals(waits, &(struct span){segment->start_ns}, 1);
        last = &g_array_index(waits, struct span, waits->len - 1);
        last->end_ns = segment->end_ns;
    }
}

static int by_length(const void *left, const void *right)
{
    int64_t a = span_length(*(const struct span *)left),
            b = span_length(*(const struct span *)right);
    return (a > b) - (a < b);
}

// By nearest rank. It reorders the waits, of which there is at least one.
static void find_quantiles(struct span *waits, size_t count, double quantiles[FIGURE_QUANTILES])
{
    static const size_t percents[FIGURE_QUANTILES] = {50, 99, 100};
    qsort(waits, count, sizeof *waits, by_length);
    for (size_t i = 0; i < FIGURE_QUANTILES; i++)
        quantiles[i] = span_length(waits[(count * percents[i] + 99) / 100 - 1]);
}

void figures_of_waits(struct run run, enum wait_sort sort, struct figure figures[FIGURE_QUANTILES])
{
    const struct timeline *timeline = timeline_of(run.analysis);
    g_autoptr(GArray) waits = g_array_new(false, false, sizeof(struct span));
    for (size_t i = 0; sort == WAITS_PAUSES && i < timeline->stops->len; i++) {
        const struct stop *stop = &g_array_index(timeline->stops, struct stop, i);
        g_array_append_vals(waits, &(struct span){stop->start_ns, stop->end_ns}, 1);
    }
    for (size_t i = 0; sort == WAITS_LOCKS && i < timeline->lane_count; i++)
        add_lock_waits(waits, &timeline->lanes[i]);
    g_array_sort(waits, time_compare);

    struct span *all = (struct span *)waits->data;
    double quantiles[FIGURE_QUANTILES];
    memset(figures, 0, FIGURE_QUANTILES * sizeof *figures);
    for (size_t block = 0, first = 0, end = 0; block < block_count(run); block++, first = end) {
        while (end < waits->len && all[end].start_ns < block_at(run, block).end_ns)
            end++;
        if (end == first)
            continue;
        find_quantiles(all + first, end - first, quantiles);
        for (size_t i = 0; i < FIGURE_QUANTILES; i++)
            spread_add(&figures[i].blocks, quantiles[i]);
    }
    if (waits->len > 0)
        find_quantiles(all, waits->len, quantiles);
    for (size_t i = 0; i < FIGURE_QUANTILES; i++)
        figures[i].whole = waits->len > 0 ? quantiles[i] : NAN;
}

// By stack. Lack of a CPU is no fault of the code that it happened to, so it is left out.
static struct tally *stalls_in(const struct timeline *timeline, struct span span)
{
    struct tally *stacks = tally_new();
    g_autoptr(GArray) segments = g_array_new(false, false, sizeof(struct segment));
    for (size_t lane = 0; lane < timeline->lane_count; lane++) {
        timeline_segments(timeline, &timeline->lanes[lane], span, segments);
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
    g_autoptr(Tally) stacks = sort == SYMBOLS_CPU
                                  ? cpu_samples_by_stack_in(analysis, span)
                                  : attribution_charges(attribution_of(analysis), span);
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
    g_autoptr(GArray) covered = recording_covered(recording, run.analysis->process_id,
                                                  SOURCE_SAMPLES, EVIDENCE_LOWER_BOUND, NULL);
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
            figure->is_kernels =
                sort == SYMBOLS_CPU &&
                recording->modules[recording->symbols[share.id].module_id].kind == MODULE_KERNEL;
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
