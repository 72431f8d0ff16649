#include "analyzers/series/levels.h"

#include "analyzers/ranges.h"
#include "analyzers/series/median.h"

#include <math.h>

// After a silence of this many usual periods, a gauge's reading stands for just one.
enum { LONGEST_GAUGE_PERIODS = 5 };

struct all_levels {
    GPtrArray *by_series;
    GHashTable *by_name; // filled on demand
};

GArray *levels_new(void)
{
    return g_array_new(false, false, sizeof(struct level));
}

static void append(GArray *levels, struct level level)
{
    if (isfinite(level.value) && level.weight > 0 && level.start_ns < level.end_ns)
        g_array_append_val(levels, level);
}

static double counter_rate(const struct reading *from, const struct reading *to)
{
    double rise = to->value - from->value;
    if (to->enabled_ns != NONE && from->enabled_ns != NONE && to->running_ns != NONE &&
        from->running_ns != NONE) {
        // An event is not enabled while its threads sleep; one that is and never runs is unknown.
        double enabled_ns = (double)to->enabled_ns - (double)from->enabled_ns;
        double running_ns = (double)to->running_ns - (double)from->running_ns;
        if (enabled_ns > 0)
            rise = running_ns > 0 ? rise * enabled_ns / running_ns : NAN;
    }
    return rise >= 0 ? rise / ((double)to->time_ns - (double)from->time_ns) : NAN;
}

bool levels_counts_time(const struct series *series)
{
    return g_strcmp0(series->unit, "ns") == 0;
}

static void add_rates(GArray *levels, const struct series *series, const GPtrArray *readings)
{
    const struct reading *last = readings->pdata[readings->len - 1];
    if (last->enabled_ns != NONE && last->value == 0) // an event that opened and never counted
        return;
    double scale = series->scale * (levels_counts_time(series) ? 1 : NS_PER_S);
    for (guint i = 1; i < readings->len; i++) {
        const struct reading *from = readings->pdata[i - 1], *to = readings->pdata[i];
        append(levels,
               (struct level){from->time_ns, to->time_ns, scale * counter_rate(from, to), 1});
    }
}

static int compare_values(gconstpointer a, gconstpointer b)
{
    double left = ((const struct level *)a)->value, right = ((const struct level *)b)->value;
    return (left > right) - (left < right);
}

static bool was_thinned(const struct recording *recording, struct span span)
{
    for (size_t i = 0; i < recording->expiry_count; i++)
        if (span.start_ns < recording->expiries[i].end_ns &&
            span.end_ns >= recording->expiries[i].start_ns)
            return true;
    return false;
}

static void add_gauges(GArray *levels, const struct recording *recording,
                       const struct series *series, const GPtrArray *readings)
{
    g_autoptr(GArray) periods = levels_new();
    for (guint i = 1; i < readings->len; i++) {
        const struct reading *from = readings->pdata[i - 1], *to = readings->pdata[i];
        append(periods, (struct level){from->time_ns, to->time_ns,
                                       (double)(to->time_ns - from->time_ns), 1});
    }
    g_array_sort(periods, compare_values);
    int64_t period_ns =
        periods->len ? (int64_t)g_array_index(periods, struct level, periods->len / 2).value : 0;

    for (guint i = 0; i < readings->len; i++) {
        const struct reading *reading = readings->pdata[i],
                             *before = readings->pdata[i ? i - 1 : 0];
        struct level level = {before->time_ns, reading->time_ns, reading->value * series->scale, 1};
        if (i == 0 || (span_length(level_span(&level)) / LONGEST_GAUGE_PERIODS > period_ns &&
                       !was_thinned(recording, level_span(&level))))
            level.start_ns = level.end_ns - period_ns;
        append(levels, level);
    }
}

bool levels_series_applies(const struct analysis *analysis, uint32_t series_id)
{
    uint32_t process_id = analysis->recording->series[series_id].process_id;
    return !process_id || process_id == analysis->process_id;
}

static void *all_levels_run(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    g_autoptr(GPtrArray) readings =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (size_t id = 0; id < recording->series_count; id++)
        g_ptr_array_add(readings, g_ptr_array_new());
    for (size_t i = 0; i < recording->reading_count; i++)
        if (recording->readings[i].time_ns != NONE && !isnan(recording->readings[i].value))
            g_ptr_array_add(readings->pdata[recording->readings[i].series_id],
                            &recording->readings[i]);

    struct all_levels *all = g_new(struct all_levels, 1);
    all->by_series = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    all->by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    for (size_t id = 0; id < recording->series_count; id++) {
        GArray *levels = levels_new();
        g_ptr_array_add(all->by_series, levels);
        const GPtrArray *own = readings->pdata[id];
        if (id == 0 || own->len == 0 || !levels_series_applies(analysis, id))
            continue;
        if (recording->series[id].kind == SERIES_COUNTER)
            add_rates(levels, &recording->series[id], own);
        else
            add_gauges(levels, recording, &recording->series[id], own);
    }
    return all;
}

static void all_levels_free(void *data)
{
    struct all_levels *all = data;
    g_ptr_array_unref(all->by_series);
    g_hash_table_unref(all->by_name);
    g_free(all);
}

static const struct all_levels *all_levels_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {all_levels_run, all_levels_free};
    return analysis_result(analysis, &analyzer);
}

const GArray *levels_of_series(struct analysis *analysis, uint32_t series_id)
{
    return all_levels_of(analysis)->by_series->pdata[series_id];
}

// A sum with an unknown part is unknown.
static void add_part(struct level *level, double other)
{
    level->value += other;
}

const GArray *levels_of(struct analysis *analysis, const char *name)
{
    const struct all_levels *all = all_levels_of(analysis);
    GArray *sum = g_hash_table_lookup(all->by_name, name);
    if (sum)
        return sum;
    for (size_t id = 1; id < analysis->recording->series_count; id++) {
        GArray *part = all->by_series->pdata[id];
        if (part->len == 0 || g_strcmp0(analysis->recording->series[id].name, name) != 0)
            continue;
        g_autoptr(GArray) before = sum;
        sum = before ? levels_mix(before, part, add_part) : g_array_ref(part);
    }
    sum = sum ? sum : levels_new();
    g_hash_table_insert(all->by_name, g_strdup(name), sum);
    return sum;
}

GArray *levels_mix(const GArray *a, const GArray *b, void (*mix)(struct level *, double other))
{
    GArray *mixed = levels_new();
    for (guint i = 0; i < a->len; i++) {
        struct level level = g_array_index(a, struct level, i);
        // Series that are read in turn are microseconds apart, and that overlap tells nothing.
        struct level_sums sums = levels_sum(b, level_span(&level));
        bool known = ranges_overlap(b, level_span(&level)) >= span_length(level_span(&level)) / 4;
        mix(&level, known && sums.weight > 0 ? sums.value / sums.weight : NAN);
        append(mixed, level);
    }
    return mixed;
}

void level_add(struct level *level, double other)
{
    level->value += isnan(other) ? 0 : other;
}

void level_subtract(struct level *level, double other)
{
    level->value = isnan(other) ? NAN : MAX(0, level->value - other);
}

void level_divide(struct level *level, double other)
{
    level->value = other > 0 ? level->value / other : NAN;
    level->weight = other;
}

void level_share(struct level *level, double other)
{
    level_divide(level, level->value + other);
}

GArray *levels_smooth(const GArray *levels)
{
    GArray *smooth = g_array_copy((GArray *)levels);
    const struct level *raw = (const struct level *)levels->data;
    for (guint i = 1; i + 1 < levels->len; i++)
        g_array_index(smooth, struct level, i).value =
            median_of_three(raw[i - 1].value, raw[i].value, raw[i + 1].value);
    return smooth;
}

struct level_sums levels_sum(const GArray *levels, struct span span)
{
    struct level_sums sums = {0};
    for (size_t i = ranges_seek(levels, span.start_ns); i < levels->len; i++) {
        const struct level *level = &g_array_index(levels, struct level, i);
        if (level->start_ns >= span.end_ns)
            break;
        double length_ns = (double)span_length(span_clip(span, level_span(level)));
        sums.weight += level->weight * length_ns;
        sums.value += level->value * level->weight * length_ns;
        sums.observations += length_ns / (double)span_length(level_span(level));
    }
    return sums;
}

double levels_mean(const GArray *levels, struct span span)
{
    struct level_sums sums = levels_sum(levels, span);
    return sums.weight > 0 ? sums.value / sums.weight : NAN;
}

double levels_mean_inside(const GArray *levels, struct span span)
{
    struct span inside = {span.end_ns, span.start_ns};
    for (size_t i = ranges_seek(levels, span.start_ns); i < levels->len; i++) {
        const struct level *level = &g_array_index(levels, struct level, i);
        if (level->end_ns > span.end_ns)
            break;
        if (level->start_ns >= span.start_ns)
            inside = (struct span){MIN(inside.start_ns, level->start_ns), level->end_ns};
    }
    return levels_mean(levels, inside.start_ns < inside.end_ns ? inside : span);
}

double levels_mean_over(const GArray *levels, const GArray *spans)
{
    double value = 0, weight = 0;
    for (guint i = 0; i < spans->len; i++) {
        struct level_sums sums = levels_sum(levels, g_array_index(spans, struct span, i));
        value += sums.value;
        weight += sums.weight;
    }
    return weight > 0 ? value / weight : NAN;
}

double levels_quantile(const GArray *levels, const GArray *spans, double share)
{
    g_autoptr(GArray) inside = levels_new();
    double total = 0;
    for (guint s = 0; s < spans->len; s++) {
        struct span span = g_array_index(spans, struct span, s);
        for (size_t i = ranges_seek(levels, span.start_ns);
             i < levels->len && g_array_index(levels, struct level, i).start_ns < span.end_ns;
             i++) {
            struct level level = g_array_index(levels, struct level, i);
            level.weight *= (double)span_length(span_clip(span, level_span(&level)));
            total += level.weight;
            append(inside, level);
        }
    }
    g_array_sort(inside, compare_values);
    double left = share * total;
    for (guint i = 0; i < inside->len; i++) {
        left -= g_array_index(inside, struct level, i).weight;
        if (left <= 0 || i + 1 == inside->len)
            return g_array_index(inside, struct level, i).value;
    }
    return NAN;
}

GArray *levels_known(const GArray *levels)
{
    GArray *spans = spans_new();
    for (guint i = 0; i < levels->len; i++) {
        struct span span = level_span(&g_array_index(levels, struct level, i));
        g_array_append_val(spans, span);
    }
    spans_unite(spans);
    return spans;
}

// The episode that begins with level `first`: it ends where its lead of time above over time below
// is greatest. Returns the level after it.
static guint follow_episode(const GArray *levels, guint first, double limit, int64_t least_ns,
                            GArray *episodes)
{
    int64_t lead_ns = 0, best_ns = 0, at_ns = g_array_index(levels, struct level, first).start_ns;
    struct span episode = {at_ns, at_ns};
    guint next = first + 1;
    for (guint i = first; i < levels->len; i++) {
        const struct level *level = &g_array_index(levels, struct level, i);
        // A gap, and a level below, count twice against: a stray reading must not extend an edge.
        lead_ns -= 2 * ((level->value > limit ? level->start_ns : level->end_ns) - at_ns);
        if (lead_ns < 0 || best_ns - lead_ns > 2 * least_ns)
            break;
        lead_ns += level->value > limit ? span_length(level_span(level)) : 0;
        at_ns = level->end_ns;
        if (lead_ns > best_ns) {
            best_ns = lead_ns;
            episode.end_ns = at_ns;
            next = i + 1;
        }
    }
    if (best_ns >= least_ns)
        g_array_append_val(episodes, episode);
    return next;
}

GArray *levels_above(const GArray *levels, double limit, int64_t least_ns)
{
    GArray *episodes = spans_new();
    for (guint i = 0; i < levels->len;)
        i = g_array_index(levels, struct level, i).value > limit
                ? follow_episode(levels, i, limit, least_ns, episodes)
                : i + 1;
    spans_unite(episodes);
    return episodes;
}
