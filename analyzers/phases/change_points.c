// The span is cut into pieces as short as allowed, best cuts first. Then neighbours that no measure
// tells apart are joined, likest first, and each cut that is left is moved to where it fits best.
#include "analyzers/phases/change_points.h"

#include "analyzers/thresholds.h"

#include <math.h>

#define FINEST_BIN_NS (50 * NS_PER_MS)
// Four readings on each side of a cut, one of which may lie there only in part.
#define LEAST_OBSERVATIONS 3.5
enum { MOST_BINS = 2400, LEAST_PHASE_BINS = 4 };

// Over bins, each of which has a weight and a value.
struct moments {
    double weight, weight_squared, value, value_squared, observations;
};

// A measure's running totals: entry i is for the bins before i.
struct track {
    const struct measure *measure;
    struct moments *totals, *witness; // the second may be NULL
};

struct search {
    const struct bins *bins;
    GArray *tracks;
    size_t least_bins;
    GArray *edges; // size_t, rising: the first bin of each piece, then the count of bins
};

// Bins [first, cut) and [cut, end).
struct split {
    size_t first, cut, end;
};

struct side {
    double mean, observations;
    double variance; // of the mean
};

struct bins bins_for(struct span span)
{
    int64_t width_ns = MAX(FINEST_BIN_NS, span_length(span) / MOST_BINS);
    return (struct bins){span, width_ns, (size_t)MAX(1, span_length(span) / width_ns)};
}

struct span bins_span(const struct bins *bins, size_t index)
{
    int64_t start_ns = bins->span.start_ns + (int64_t)index * bins->width_ns;
    return (struct span){start_ns,
                         index + 1 < bins->count ? start_ns + bins->width_ns : bins->span.end_ns};
}

static struct moments *totals_new(const GArray *levels, const struct bins *bins)
{
    struct moments *totals = g_new0(struct moments, bins->count + 1);
    for (size_t i = 0; i < bins->count; i++) {
        struct level_sums sums = levels_sum(levels, bins_span(bins, i));
        struct moments *next = &totals[i + 1];
        *next = totals[i];
        if (sums.weight <= 0)
            continue;
        next->weight += sums.weight;
        next->weight_squared += sums.weight * sums.weight;
        next->value += sums.value;
        next->value_squared += sums.value * sums.value / sums.weight;
        next->observations += sums.observations;
    }
    return totals;
}

// With no weight, the mean is NAN.
static struct side side_of(const struct moments *totals, size_t first, size_t end, int64_t grain_ns)
{
    const struct moments *a = &totals[first], *b = &totals[end];
    double weight = b->weight - a->weight;
    if (weight < 1)
        return (struct side){.mean = NAN};
    double mean = (b->value - a->value) / weight;
    double spread = MAX(0, (b->value_squared - a->value_squared) / weight - mean * mean);
    // Neither bins that share one reading, nor many light ones beside a heavy one, count in full.
    double observations = MIN(b->observations - a->observations,
                              weight * weight / (b->weight_squared - a->weight_squared));
    // The greatest variance that a share of so many grains can have.
    double by_chance = 0.25 * (double)grain_ns / weight;
    return (struct side){mean, observations, MAX(by_chance, spread / MAX(1, observations - 1))};
}

static bool stands_out(const struct measure *measure, struct side left, struct side right)
{
    return measure_differs(measure, left.mean, right.mean) &&
           MIN(left.observations, right.observations) >= LEAST_OBSERVATIONS &&
           fabs(left.mean - right.mean) >= PHASE_SCORE * sqrt(left.variance + right.variance);
}

static bool tells_apart(const struct search *search, const struct track *track, struct split split)
{
    const struct measure *measure = track->measure;
    size_t shorter = MIN(split.cut - split.first, split.end - split.cut);
    if (shorter < search->least_bins ||
        (measure->reach == REACH_MACHINE &&
         (int64_t)shorter * search->bins->width_ns < OUTER_PHASE_NS))
        return false;
    struct side left = side_of(track->totals, split.first, split.cut, measure->grain_ns);
    struct side right = side_of(track->totals, split.cut, split.end, measure->grain_ns);
    if (!stands_out(measure, left, right))
        return false;
    if (!track->witness)
        return true;
    double before = side_of(track->witness, split.first, split.cut, 0).mean;
    double after = side_of(track->witness, split.cut, split.end, 0).mean;
    return isnan(before + after) || (measure_differs(measure, before, after) &&
                                     (after > before) == (right.mean > left.mean));
}

// Adds to `gains` how much of the track's squared error is removed, in bins and in least changes,
// by each of `count` cuts from `split.cut` on. This is the search's inner loop.
static void add_gains(const struct track *track, struct split split, size_t count, double *gains)
{
    const struct moments first = track->totals[split.first], end = track->totals[split.end];
    double weight = end.weight - first.weight, value = end.value - first.value;
    double least_change =
        MAX(track->measure->step, (1 - 1 / track->measure->ratio) * fabs(value / weight));
    double scale = (double)(split.end - split.first) / pow(weight * least_change, 2);
    for (size_t i = 0; i < count; i++) {
        const struct moments *cut = &track->totals[split.cut + i];
        double left = cut->weight - first.weight, right = end.weight - cut->weight;
        // The difference of the two sides' means, times both of their weights.
        double change = (end.value - cut->value) * left - (cut->value - first.value) * right;
        if (left >= 1 && right >= 1)
            gains[i] += scale * change * change / (left * right);
    }
}

static double gain(const GArray *tracks, struct split split)
{
    double sum = 0;
    for (guint i = 0; i < tracks->len; i++)
        add_gains(&g_array_index(tracks, struct track, i), split, 1, &sum);
    return sum;
}

// The cut of `split` stays unless another is better. It leaves `least_bins` on both sides.
static size_t best_cut(const GArray *tracks, struct split split, size_t least_bins)
{
    const struct split earliest = {split.first, split.first + least_bins, split.end};
    size_t count = split.end - least_bins - earliest.cut + 1, best = split.cut - earliest.cut;
    g_autofree double *gains = g_new0(double, count);
    for (guint i = 0; i < tracks->len; i++)
        add_gains(&g_array_index(tracks, struct track, i), earliest, count, gains);
    for (size_t i = 0; i < count; i++)
        best = gains[i] > gains[best] ? i : best;
    return earliest.cut + best;
}

static size_t *edge(const struct search *search, guint index)
{
    return &g_array_index(search->edges, size_t, index);
}

static struct split split_at(const struct search *search, guint index)
{
    return (struct split){*edge(search, index - 1), *edge(search, index), *edge(search, index + 1)};
}

static void cut_finely(struct search *search)
{
    g_array_set_size(search->edges, 0);
    g_array_append_vals(search->edges, (size_t[]){0, search->bins->count}, 2);
    for (guint i = 1; i < search->edges->len;) {
        size_t first = *edge(search, i - 1), end = *edge(search, i);
        if (end - first < 2 * search->least_bins) {
            i++;
            continue;
        }
        size_t cut = best_cut(search->tracks, (struct split){first, (first + end) / 2, end},
                              search->least_bins);
        g_array_insert_val(search->edges, i, cut);
    }
}

// The tracks that tell the two sides apart.
static GArray *telling_tracks(const struct search *search, struct split split)
{
    GArray *tracks = g_array_new(false, false, sizeof(struct track));
    for (guint i = 0; i < search->tracks->len; i++)
        if (tells_apart(search, &g_array_index(search->tracks, struct track, i), split))
            g_array_append_val(tracks, g_array_index(search->tracks, struct track, i));
    return tracks;
}

// What is lost by joining at an edge; infinite if the cut is real.
static double loss_at(const struct search *search, guint index)
{
    if (index == 0 || index + 1 >= search->edges->len)
        return INFINITY;
    g_autoptr(GArray) tracks = telling_tracks(search, split_at(search, index));
    return tracks->len > 0 ? INFINITY : gain(search->tracks, split_at(search, index));
}

static void join_alike(struct search *search)
{
    g_autoptr(GArray) losses = g_array_new(false, false, sizeof(double));
    for (guint i = 0; i < search->edges->len; i++)
        g_array_append_vals(losses, &(double){loss_at(search, i)}, 1);
    for (;;) {
        guint least = 0;
        for (guint i = 1; i < losses->len; i++)
            least =
                g_array_index(losses, double, i) < g_array_index(losses, double, least) ? i : least;
        if (least == 0)
            return;
        g_array_remove_index(search->edges, least);
        g_array_remove_index(losses, least);
        for (guint i = least - 1; i <= least; i++)
            g_array_index(losses, double, i) = loss_at(search, i);
    }
}

// With room to spare, so that a piece that is really shorter than allowed can shrink and be joined.
static void settle_cuts(struct search *search)
{
    for (guint i = 1; i + 1 < search->edges->len; i++) {
        g_autoptr(GArray) tracks = telling_tracks(search, split_at(search, i));
        *edge(search, i) = best_cut(tracks, split_at(search, i), 1);
    }
}

static void track_clear(void *data)
{
    g_free(((struct track *)data)->totals);
    g_free(((struct track *)data)->witness);
}

GArray *change_points_find(const GArray *measures, const struct bins *bins)
{
    g_autoptr(GArray) tracks = g_array_new(false, false, sizeof(struct track));
    g_array_set_clear_func(tracks, track_clear);
    for (guint i = 0; i < measures->len; i++) {
        const struct measure *measure = &g_array_index(measures, struct measure, i);
        if (measure->reach == REACH_CONTEXT || measure->levels->len == 0)
            continue;
        struct track track = {measure, totals_new(measure->levels, bins),
                              measure->witness ? totals_new(measure->witness, bins) : NULL};
        g_array_append_val(tracks, track);
    }

    g_autoptr(GArray) edges = g_array_new(false, false, sizeof(size_t));
    struct search search = {bins, tracks, (size_t)MAX(LEAST_PHASE_BINS, PHASE_NS / bins->width_ns),
                            edges};
    guint most =
        (guint)MIN(MOST_PHASES_EVER, MOST_PHASES + span_length(bins->span) / (60 * NS_PER_S));
    do {
        cut_finely(&search);
        join_alike(&search);
        settle_cuts(&search);
        join_alike(&search);
        search.least_bins *= 2;
    } while (edges->len - 1 > most);

    GArray *instants = g_array_new(false, false, sizeof(int64_t));
    for (guint i = 1; i + 1 < edges->len; i++)
        g_array_append_vals(instants, &(int64_t){bins_span(bins, *edge(&search, i)).start_ns}, 1);
    return instants;
}
