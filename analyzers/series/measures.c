#include "analyzers/series/measures.h"

#include "analyzers/thresholds.h"
#include "schema/series_names.h"

#include <math.h>

const char *const measure_unit_names[] = {"CPUs", "share", "1/s", "bytes/s", "ns", "", NULL};

#define TICK_NS (10 * NS_PER_MS) // /proc counts CPU time in these

// A measure is one series, or two of them mixed.
static const struct {
    struct measure measure;
    const char *series, *other;
    void (*mix)(struct level *, double);
} recipes[MEASURE_FIXED_COUNT] = {
    [MEASURE_CPU] = {{"CPU", UNIT_CPUS, REACH_PROGRAM, 0.15, 1.4}, SERIES_TARGET_CPU},
    [MEASURE_USER_CPU] = {{"user CPU", UNIT_CPUS, REACH_CONTEXT, 0.2, 1.4}, SERIES_TARGET_USER},
    [MEASURE_KERNEL_SHARE] = {{"kernel share", UNIT_SHARE, REACH_PROGRAM, 0.3, 1, TICK_NS},
                              SERIES_TARGET_SYSTEM,
                              SERIES_TARGET_USER,
                              level_share},
    [MEASURE_FAULTS] = {{"page faults", UNIT_PER_S, REACH_PROGRAM, 10000, 5}, SERIES_TARGET_FAULTS},
    [MEASURE_MAJOR_FAULTS] = {{"major faults", UNIT_PER_S, REACH_CONTEXT, 50, 3},
                              SERIES_TARGET_MAJOR_FAULTS},
    [MEASURE_CONNECTIONS] = {{"connections", UNIT_NUMBER, REACH_CONTEXT, 2, 1.2},
                             SERIES_CONNECTIONS},
    [MEASURE_IPC] = {{"instructions a cycle", UNIT_NUMBER, REACH_MACHINE, 0.2, 2},
                     SERIES_INSTRUCTIONS,
                     SERIES_CYCLES,
                     level_divide},
    [MEASURE_OWN_TRAFFIC] = {{"own traffic, estimated", UNIT_BYTES_PER_S, REACH_PROGRAM,
                              TRAFFIC_RISE_BYTES, 4},
                             SERIES_TARGET_DRAM},
    [MEASURE_ALL_TRAFFIC] = {{"machine's traffic", UNIT_BYTES_PER_S, REACH_CONTEXT,
                              TRAFFIC_RISE_BYTES, TRAFFIC_RISE_RATIO},
                             SERIES_DRAM_READ,
                             SERIES_DRAM_WRITE,
                             level_add},
    [MEASURE_LATENCY] = {{"memory latency", UNIT_NS, REACH_MACHINE, 20, MEMORY_FINDING_RATIO},
                         SERIES_CANARY_LATENCY},
    [MEASURE_STEAL] = {{"steal", UNIT_SHARE, REACH_MACHINE, STEAL_SHARE, 1, TICK_NS},
                       SERIES_MACHINE_STEAL},
    [MEASURE_OTHERS_CPU] = {{"other processes", UNIT_CPUS, REACH_CONTEXT, 0.5, 1.3},
                            SERIES_MACHINE_BUSY,
                            SERIES_TARGET_CPU,
                            level_subtract},
    [MEASURE_OTHERS_FAULTS] = {{"others' page faults", UNIT_PER_S, REACH_CONTEXT, 100000, 5},
                               SERIES_MACHINE_FAULTS,
                               SERIES_TARGET_FAULTS,
                               level_subtract},
    [MEASURE_CPU_PRESSURE] = {{"CPU pressure", UNIT_SHARE, REACH_CONTEXT, 0.4, 1},
                              SERIES_PRESSURE_CPU},
    [MEASURE_MEMORY_PRESSURE] = {{"memory pressure", UNIT_SHARE, REACH_CONTEXT, 0.1, 2},
                                 SERIES_PRESSURE_MEMORY},
    [MEASURE_IO_PRESSURE] = {{"I/O pressure", UNIT_SHARE, REACH_CONTEXT, 0.2, 2},
                             SERIES_PRESSURE_IO},
};

static void measure_clear(void *data)
{
    struct measure *measure = data;
    g_array_unref(measure->levels);
    g_clear_pointer(&measure->witness, g_array_unref);
}

GArray *measures_new(void)
{
    GArray *measures = g_array_new(false, false, sizeof(struct measure));
    g_array_set_clear_func(measures, measure_clear);
    return measures;
}

static void share_of_wanted(struct level *steal, double busy)
{
    steal->value /= MAX(STEAL_LEAST_CPUS, steal->value + busy);
}

static GArray *fixed_levels(struct analysis *analysis, enum measure_id id)
{
    const GArray *first = levels_of(analysis, recipes[id].series);
    if (id == MEASURE_ALL_TRAFFIC && first->len == 0)
        return g_array_ref((GArray *)levels_of(analysis, SERIES_DRAM_SUM));
    if (id == MEASURE_LATENCY) // a few readings are many times the rest, and would carry a mean
        return levels_smooth(first);
    if (id == MEASURE_STEAL)
        return levels_mix(first, levels_of(analysis, SERIES_MACHINE_BUSY), share_of_wanted);
    if (!recipes[id].mix)
        return g_array_ref((GArray *)first);
    g_autoptr(GArray) mixed =
        levels_mix(first, levels_of(analysis, recipes[id].other), recipes[id].mix);
    const GArray *recorder = levels_of(analysis, SERIES_RECORDER_CPU);
    return id == MEASURE_OTHERS_CPU && recorder->len > 0
               ? levels_mix(mixed, recorder, level_subtract)
               : g_steal_pointer(&mixed);
}

// Nothing is known of its scale, so a step is judged by its mean.
static void add_free_form(GArray *measures, struct measure measure, const GArray *levels)
{
    if (levels->len == 0)
        return;
    measure.step = MAX(0.25 * fabs(levels_mean(levels, SPAN_ALL)), G_MINFLOAT);
    measure.ratio = 1.5;
    measure.levels = g_array_ref((GArray *)levels);
    g_array_append_val(measures, measure);
}

// Whether the name is of a family in schema/series_names.h, and not just any imported column's.
static bool is_recorders(const char *name)
{
    static const char *const families[] = {"target.", "recorder.", "machine.", "pressure.",
                                           "dram.",   "canary.",   "other.",   SERIES_SUMMARY};
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (g_str_has_prefix(name, families[i]))
            return true;
    return false;
}

static void *measures_run(struct analysis *analysis)
{
    GArray *measures = measures_new();
    for (enum measure_id id = 0; id < MEASURE_FIXED_COUNT; id++) {
        struct measure measure = recipes[id].measure;
        measure.levels = fixed_levels(analysis, id);
        g_array_append_val(measures, measure);
    }
    for (uint32_t id = 1; id < analysis->recording->series_count; id++) {
        const struct series *series = &analysis->recording->series[id];
        const GArray *levels = levels_of_series(analysis, id);
        enum measure_unit rate = levels_counts_time(series) ? UNIT_CPUS : UNIT_PER_S;
        if (series->kind == SERIES_COUNTER && g_str_equal(series->name, SERIES_EVENT) &&
            series->detail)
            add_free_form(measures, (struct measure){series->detail, rate, REACH_CONTEXT}, levels);
        else if (!is_recorders(series->name))
            add_free_form(measures, (struct measure){series->name, UNIT_NUMBER, REACH_PROGRAM},
                          levels);
    }
    return measures;
}

const GArray *measures_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {measures_run, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &analyzer);
}

const struct measure *measure_of(struct analysis *analysis, enum measure_id id)
{
    return &g_array_index(measures_of(analysis), struct measure, id);
}

bool measure_differs(const struct measure *measure, double a, double b)
{
    return fabs(a - b) >= measure->step && fmax(a, b) >= measure->ratio * fmin(a, b);
}

GArray *measures_moved(const GArray *measures, const GArray *before, const GArray *after)
{
    GArray *moves = g_array_new(false, false, sizeof(struct move));
    for (guint i = 0; i < measures->len; i++) {
        const struct measure *measure = &g_array_index(measures, struct measure, i);
        struct move move = {measure, levels_mean_over(measure->levels, before),
                            levels_mean_over(measure->levels, after)};
        if (measure_differs(measure, move.from, move.to))
            g_array_append_val(moves, move);
    }
    return moves;
}

GPtrArray *moves_facts(const GArray *moves)
{
    enum { MOST_TOLD = 6 };
    GPtrArray *facts = facts_new();
    for (guint i = 0; i < MIN(moves->len, MOST_TOLD); i++) {
        const struct move *move = &g_array_index(moves, struct move, i);
        g_ptr_array_add(facts, FACT("move", figure_text("name", move->measure->name),
                                    figure_measure("from", move->measure->unit, move->from),
                                    figure_measure("to", move->measure->unit, move->to)));
    }
    return facts;
}
