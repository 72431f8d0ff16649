// For each place, the points below it are fitted by a line, and those above by a line that may
// flatten into saturation. Of the places above which CPU stands well over the first line, the one
// with the best fit wins.
#include "analyzers/knee/knee_fit.h"

#include "analyzers/series/median.h"
#include "analyzers/thresholds.h"

#include <math.h>

// Noise is taken to grow with CPU, from a floor of this share of the greatest.
#define NOISE_FLOOR_SHARE 0.1
#define LEAST_NOISE 0.02
// A single point is clearly above the line at this many times the noise.
#define CLEAR_SCORE 3
// Past a knee CPU may saturate and sag, but not below this share of its level there.
#define SAG_SHARE 0.75
// A knee that only one point shows needs CPU to stay at this share of that point's, and the point
// to be this many times as significant.
#define LONE_SAG_SHARE 0.95
#define LONE_SCORE_FACTOR 1.5

struct table {
    const struct load_point *points;
    size_t count;
    double *scales; // for each point: its noise is in proportion to this
    double floor;
    double growth; // the scale at some CPU is floor + growth * CPU
};

// Weighted least squares.
struct line {
    double weight, mean_load, mean_cpu;
    double spread; // the weighted sum of squares of the loads
    double slope, error;
};

struct model {
    size_t cut; // the first point above
    struct line below;
    double error;
    int parameters;
};

static double line_at(const struct line *line, double load)
{
    return line->mean_cpu + line->slope * (load - line->mean_load);
}

// The slope is never negative, and is 0 if `flat`.
static struct line fit_line(const struct table *table, size_t first, size_t end, bool flat)
{
    struct line line = {0};
    double product = 0, squares = 0;
    for (size_t i = first; i < end; i++) {
        double weight = 1 / (table->scales[i] * table->scales[i]);
        double load = table->points[i].load - line.mean_load,
               cpu = table->points[i].cpu - line.mean_cpu;
        double kept = weight * line.weight / (line.weight + weight);
        line.weight += weight;
        line.mean_load += load * weight / line.weight;
        line.mean_cpu += cpu * weight / line.weight;
        line.spread += kept * load * load;
        product += kept * load * cpu;
        squares += kept * cpu * cpu;
    }
    line.slope = !flat && line.spread > 0 && product > 0 ? product / line.spread : 0;
    line.error = MAX(0, squares - line.slope * product);
    return line;
}

// Schwarz's criterion: the lower the better.
static double badness(const struct table *table, const struct model *model)
{
    double count = (double)table->count;
    return count * log(model->error / count + LEAST_NOISE * LEAST_NOISE) +
           model->parameters * log(count);
}

static struct model fit_model(const struct table *table, size_t cut)
{
    struct line below = fit_line(table, 0, cut, false);
    struct model best = {0};
    for (size_t saturated = cut; saturated <= table->count; saturated++) {
        bool rises = saturated > cut, flattens = saturated < table->count;
        struct model model = {cut, below,
                              below.error + fit_line(table, cut, saturated, false).error +
                                  fit_line(table, saturated, table->count, true).error,
                              2 + (int)MIN(2, saturated - cut) + flattens + (rises && flattens)};
        if (!best.cut || badness(table, &model) < badness(table, &best))
            best = model;
    }
    return best;
}

// An estimate of the noise, in the points' scales, and its degrees of freedom.
struct noise {
    double size, freedom;
};

static struct noise noise_of(double error, double freedom)
{
    return (struct noise){MAX(LEAST_NOISE, sqrt(error / MAX(1, freedom))), MAX(1, freedom)};
}

// From all the points, or from those below the cut alone: past a knee CPU is often far more ragged.
static struct noise all_noise(const struct table *table, const struct model *model)
{
    return noise_of(model->error, (double)table->count - model->parameters);
}

static struct noise noise_below(const struct model *model)
{
    return noise_of(model->below.error, (double)model->cut - 2);
}

// Student's t that is as unlikely as KNEE_SCORE standard errors, by Wallace's approximation. With
// fewer degrees of freedom it would be boundless, but there LEAST_NOISE guards against chance.
static double needed_score(struct noise noise)
{
    double n = MAX(3, noise.freedom);
    return sqrt(n * (exp(KNEE_SCORE * KNEE_SCORE * (n - 1.5) / ((n - 1) * (n - 1))) - 1));
}

// How far the mean of some points lies above the line, in standard errors of both, for a noise
// of 1.
static double excess_of(const struct table *table, const struct model *model, size_t first,
                        size_t end)
{
    const struct line *line = &model->below;
    double count = (double)(end - first), excess = 0, load = 0, variance = 0;
    for (size_t i = first; i < end; i++) {
        double expected = line_at(line, table->points[i].load);
        excess += (table->points[i].cpu - expected) / count;
        load += table->points[i].load / count;
        variance += pow((table->growth * MAX(0, expected) + table->floor) / count, 2);
    }
    variance += 1 / line->weight + pow(load - line->mean_load, 2) / line->spread;
    return excess / sqrt(variance);
}

// Of one point, in whichever noise tells more.
static double score(const struct table *table, const struct model *model, size_t point)
{
    struct noise all = all_noise(table, model), below = noise_below(model);
    return excess_of(table, model, point, point + 1) /
           MIN(all.size, below.size * needed_score(below) / needed_score(all));
}

static double mean_cpu(const struct table *table, size_t first, size_t end)
{
    double sum = 0;
    for (size_t i = first; i < end; i++)
        sum += table->points[i].cpu;
    return sum / (double)(end - first);
}

// Whether CPU in these points is well above the line, and a unit of load dearer than at its end.
static bool is_dearer(const struct table *table, const struct model *model, size_t end)
{
    double load = 0, cpu = mean_cpu(table, model->cut, end),
           last = table->points[model->cut - 1].load;
    for (size_t i = model->cut; i < end; i++)
        load += table->points[i].load / (double)(end - model->cut);
    return cpu >= KNEE_RATIO * line_at(&model->below, load) &&
           cpu * last >= sqrt(KNEE_RATIO) * line_at(&model->below, last) * load;
}

// Whether the points from the cut to `end` are above the line by more than noise could put them.
static bool is_significant(const struct table *table, const struct model *model, size_t end,
                           double factor)
{
    struct noise all = all_noise(table, model), below = noise_below(model);
    return excess_of(table, model, model->cut, end) >=
           factor * MIN(all.size * needed_score(all), below.size * needed_score(below));
}

// A second point must bear the first out: by lying above the line too, or by staying as high where
// the line has nearly caught up with saturation.
static bool lasts(const struct table *table, const struct model *model, size_t end)
{
    size_t above = 0, first = 0, last = 0;
    for (size_t i = model->cut; i < table->count; i++) {
        if (score(table, model, i) < CLEAR_SCORE)
            continue;
        first = above++ ? first : i;
        last = i;
    }
    if (3 * above < 2 * (last + 1 - first)) // strays, with the line between them
        return false;
    if (end == table->count)
        return above >= 2;
    double level = mean_cpu(table, model->cut, end), later = mean_cpu(table, end, table->count);
    if (above >= 2)
        return later >= SAG_SHARE * level;
    return later >= LONE_SAG_SHARE * level &&
           KNEE_RATIO * line_at(&model->below, table->points[end].load) >= level &&
           is_significant(table, model, end, LONE_SCORE_FACTOR);
}

// The noise may not grow with CPU after all, so a knee must also stand out of `even`, the same
// points with one scale for all.
static bool is_knee(const struct table *table, const struct table *even, const struct model *model)
{
    struct model other = fit_model(even, model->cut);
    for (size_t end = model->cut + 1; end <= table->count; end++)
        if (is_dearer(table, model, end) && is_significant(table, model, end, 1) &&
            is_significant(even, &other, end, 1) && lasts(table, model, end))
            return true;
    return false;
}

static struct knee_fit place_knee(const struct table *table, const struct model *model)
{
    const struct load_point *points = table->points;
    size_t low = model->cut - 1, high = model->cut;
    while (high + 1 < table->count && score(table, model, high) < CLEAR_SCORE)
        high++;
    // A jump lies between two loads. A bend that only slowly leaves the noise began before it
    // shows.
    if (score(table, model, high) - score(table, model, high - 1) >= CLEAR_SCORE)
        low = high - 1;
    // The last point may itself be on the way up.
    if (low > 0 && score(table, model, low) >= 2 &&
        score(table, model, high) < 3 * score(table, model, low))
        low--;
    while (low > 0 && points[low].load == points[high].load)
        low--;
    return (struct knee_fit){low, high, line_at(&model->below, 0), model->below.slope};
}

bool knee_fit(const struct load_point *points, size_t count, struct knee_fit *fit)
{
    g_autofree double *scales = g_new(double, count);
    struct table table = {points, count, scales, .growth = 1};
    for (size_t i = 0; i < count; i++) {
        // Smoothed, or a point that fell low by chance would weigh more.
        scales[i] = MAX(0, median_of_three(points[i ? i - 1 : 0].cpu, points[i].cpu,
                                           points[MIN(i + 1, count - 1)].cpu));
        table.floor = MAX(table.floor, NOISE_FLOOR_SHARE * scales[i]);
    }
    g_autofree double *even_scales = g_new(double, count);
    // The size of this scale matters only beside LEAST_NOISE.
    const struct table even = {points, count, even_scales, .floor = 4 * table.floor};
    for (size_t i = 0; i < count; i++) {
        scales[i] += table.floor;
        even_scales[i] = even.floor;
    }

    struct model best = {0};
    for (size_t cut = 1, loads = 0; table.floor > 0 && cut + 1 < count; cut++) {
        if (points[cut].load == points[cut - 1].load || ++loads < KNEE_LOADS_BELOW)
            continue;
        struct model model = fit_model(&table, cut);
        if (is_knee(&table, &even, &model) &&
            (!best.cut || badness(&table, &model) < badness(&table, &best)))
            best = model;
    }
    if (best.cut)
        *fit = place_knee(&table, &best);
    return best.cut > 0;
}
