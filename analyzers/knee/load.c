#include "analyzers/knee/load.h"

#include "schema/series_names.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_POINTS = 48 };

struct observation {
    struct load_point point;
    struct span span; // empty without times
    guint order;
};

static void observe(GArray *observations, double load, double cpu, struct span span)
{
    if (isfinite(load) && isfinite(cpu) && load >= 0 && cpu >= 0)
        g_array_append_vals(observations,
                            &(struct observation){{load, cpu}, span, observations->len}, 1);
}

// The readings (const struct reading *) of the process's first series of that name.
static GPtrArray *readings_of(const struct analysis *analysis, const char *name)
{
    const struct recording *recording = analysis->recording;
    uint32_t id = 1;
    while (id < recording->series_count &&
           !(g_str_equal(recording->series[id].name, name) && levels_series_applies(analysis, id)))
        id++;
    GPtrArray *readings = g_ptr_array_new();
    for (size_t i = 0; id < recording->series_count && i < recording->reading_count; i++)
        if (recording->readings[i].series_id == id)
            g_ptr_array_add(readings, &recording->readings[i]);
    return readings;
}

static double scaled(const struct recording *recording, const struct reading *reading)
{
    return reading->value * recording->series[reading->series_id].scale;
}

// A row's load holds until the next row, and the last row's for as long as the one before it.
static struct span row_span(const GPtrArray *rows, guint index)
{
    const struct reading *const *at = (const struct reading *const *)rows->pdata;
    int64_t start_ns = at[index]->time_ns;
    if (start_ns == NONE || rows->len < 2)
        return (struct span){0};
    return (struct span){start_ns, index + 1 < rows->len
                                       ? at[index + 1]->time_ns
                                       : start_ns + (start_ns - at[index - 1]->time_ns)};
}

// Whether the two are columns of one table. A series begins at its column's first number, so the
// rows before the later one's are dropped.
static bool pair_rows(GPtrArray *loads, GPtrArray *cpus)
{
    guint count = MIN(loads->len, cpus->len);
    for (guint i = 1; i <= count; i++)
        if (((const struct reading *)loads->pdata[loads->len - i])->time_ns !=
            ((const struct reading *)cpus->pdata[cpus->len - i])->time_ns)
            return false;
    if (count == 0)
        return false;
    g_ptr_array_remove_range(loads, 0, loads->len - count);
    g_ptr_array_remove_range(cpus, 0, cpus->len - count);
    return true;
}

static GArray *gather(struct analysis *analysis, struct load_curve *curve)
{
    const struct recording *recording = analysis->recording;
    g_autoptr(GPtrArray) loads = readings_of(analysis, SERIES_LOAD);
    g_autoptr(GPtrArray) cpus = readings_of(analysis, SERIES_CPU);
    curve->by_connections = loads->len == 0;
    curve->cpu_is_measured = cpus->len == 0;
    const GArray *cpu =
        levels_of(analysis, curve->cpu_is_measured ? SERIES_TARGET_CPU : SERIES_CPU);
    double percent = curve->cpu_is_measured ? 100 : 1;

    GArray *observations = g_array_new(false, false, sizeof(struct observation));
    bool paired = pair_rows(loads, cpus);
    for (guint i = 0; i < loads->len; i++) {
        const struct reading *row = loads->pdata[i];
        struct span span = span_clip(row_span(loads, i), recording->range);
        if (!paired)
            observe(observations, scaled(recording, row), percent * levels_mean_inside(cpu, span),
                    span);
        else if (row->time_ns == NONE || (row->time_ns >= recording->range.start_ns &&
                                          row->time_ns <= recording->range.end_ns))
            observe(observations, scaled(recording, row), scaled(recording, cpus->pdata[i]), span);
    }
    const GArray *connections = levels_of(analysis, SERIES_CONNECTIONS);
    for (guint i = 0; curve->by_connections && i < connections->len; i++) {
        struct level level = g_array_index(connections, struct level, i);
        const struct level *before = &g_array_index(connections, struct level, i ? i - 1 : 0);
        // A recorder falls behind just when the load is highest, so a gap goes to the higher side.
        if (before->end_ns < level.start_ns)
            level = (struct level){before->end_ns, level.end_ns, MAX(before->value, level.value)};
        struct span span = span_clip(level_span(&level), recording->range);
        if (level.value >= 1) // before its first connection a server is busy starting
            observe(observations, round(level.value), percent * levels_mean(cpu, span), span);
    }
    return observations;
}

static int compare_loads(gconstpointer left, gconstpointer right)
{
    const struct observation *a = left, *b = right;
    int order = (a->point.load > b->point.load) - (a->point.load < b->point.load);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

static int compare_cpus(const void *left, const void *right)
{
    const struct observation *a = left, *b = right;
    return (a->point.cpu > b->point.cpu) - (a->point.cpu < b->point.cpu);
}

// The median leaves out the moments at which the load was changing.
static void add_point(struct load_curve *curve, struct observation *run, guint count)
{
    struct load_group group = {run[0].point.load, run[count - 1].point.load, spans_new()};
    struct load_point point = {run[count / 2].point.load};
    for (guint i = 0; i < count; i++)
        g_array_append_val(group.spans, run[i].span);
    spans_unite(group.spans);
    qsort(run, count, sizeof *run, compare_cpus);
    point.cpu = (run[(count - 1) / 2].point.cpu + run[count / 2].point.cpu) / 2;
    g_array_append_val(curve->points, point);
    g_array_append_val(curve->groups, group);
}

// A short table's rows are points as they stand. Readings in quick succession are not independent,
// so they, and a long table's rows, give a point for each load or for each range of loads.
static void add_points(struct load_curve *curve, GArray *observations)
{
    g_array_sort(observations, compare_loads);
    struct observation *all = (struct observation *)observations->data;
    guint count = observations->len, loads = 1;
    for (guint i = 1; i < count; i++)
        loads += all[i].point.load != all[i - 1].point.load;
    bool singly = count <= 2 * MOST_POINTS && !curve->by_connections;
    guint loads_a_point = loads <= 2 * MOST_POINTS ? 1 : (loads + MOST_POINTS - 1) / MOST_POINTS;
    for (guint first = 0, end = 1, seen = 0; end <= count; end++) {
        seen += end < count && all[end].point.load != all[end - 1].point.load;
        if (singly || end == count || seen == loads_a_point) {
            add_point(curve, &all[first], end - first);
            first = end;
            seen = 0;
        }
    }
}

static void group_clear(void *data)
{
    g_array_unref(((struct load_group *)data)->spans);
}

static void *load_curve_run(struct analysis *analysis)
{
    struct load_curve curve = {0};
    g_autoptr(GArray) observations = gather(analysis, &curve);
    if (observations->len == 0)
        return NULL;
    curve.points = g_array_new(false, false, sizeof(struct load_point));
    curve.groups = g_array_new(false, false, sizeof(struct load_group));
    g_array_set_clear_func(curve.groups, group_clear);
    add_points(&curve, observations);
    return g_memdup2(&curve, sizeof curve);
}

static void load_curve_free(void *data)
{
    struct load_curve *curve = data;
    g_array_unref(curve->points);
    g_array_unref(curve->groups);
    g_free(curve);
}

const struct load_curve *load_curve_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {load_curve_run, load_curve_free};
    return analysis_result(analysis, &analyzer);
}
