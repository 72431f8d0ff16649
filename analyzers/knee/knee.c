#include "analyzers/knee/knee.h"

#include "analyzers/series/cpu_samples.h"
#include "analyzers/series/measures.h"
#include "analyzers/summary.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/timeline.h"

#include <math.h>

#define MOSTLY_SPINNING 0.5

static const struct load_point *point_at(const struct load_curve *curve, size_t index)
{
    return &g_array_index(curve->points, struct load_point, index);
}

static const struct load_group *group_at(const struct load_curve *curve, size_t index)
{
    return &g_array_index(curve->groups, struct load_group, index);
}

static GArray *spans_of(const struct load_curve *curve, size_t first, size_t end)
{
    GArray *spans = spans_new();
    for (size_t i = first; i < end; i++)
        g_array_append_vals(spans, group_at(curve, i)->spans->data, group_at(curve, i)->spans->len);
    spans_unite(spans);
    return spans;
}

// Nobody said that connections are this program's load. It may open them all and only then begin
// to work, so below the knee they must have had time to act, and CPU must have followed them,
// unless what came above it was no work at all.
static bool follows_connections(const struct load_curve *curve, const struct knee *knee)
{
    g_autoptr(GArray) below = spans_of(curve, 0, knee->fit.low + 1);
    double first = knee_fit_line(&knee->fit, point_at(curve, 0)->load);
    double last = knee_fit_line(&knee->fit, point_at(curve, knee->fit.low)->load);
    return spans_length(below) >= KNEE_CONNECTIONS_NS &&
           ((last >= KNEE_RATIO * first && last - first >= KNEE_CONNECTIONS_PERCENT) ||
            knee->spin_share >= MOSTLY_SPINNING);
}

// How far a point lies above the line, in percent of one core.
static double excess_at(const struct load_curve *curve, const struct knee_fit *fit, size_t index)
{
    return point_at(curve, index)->cpu - knee_fit_line(fit, point_at(curve, index)->load);
}

static bool is_credible(const struct load_curve *curve, const struct knee *knee)
{
    double most = 0;
    for (size_t i = knee->fit.high; i < curve->points->len; i++)
        most = MAX(most, excess_at(curve, &knee->fit, i));
    return (!curve->cpu_is_measured || most >= KNEE_LEAST_PERCENT) &&
           (!curve->by_connections || follows_connections(curve, knee));
}

static bool is_spinning(const struct timeline *timeline, const struct sample *sample)
{
    if (sample->wait != WAIT_NONE && !wait_is_in_futex(sample->wait))
        return true;
    const struct lane *lane = timeline_lane(timeline, sample->thread_id);
    size_t at = lane ? lane_seek(lane, sample->time_ns - 1) : 0;
    if (!lane || at == lane->segments->len)
        return false;
    const struct segment *segment = &g_array_index(lane->segments, struct segment, at);
    return segment->start_ns < sample->time_ns &&
           (segment->kind == KIND_SPIN ||
            (segment->kind == KIND_IDLE && segment->activity == ACTIVITY_RUNNING));
}

static double spinning_ns(struct analysis *analysis, const GArray *spans)
{
    const struct timeline *timeline = timeline_of(analysis);
    g_autoptr(GArray) runs = cpu_samples_find(analysis, spans);
    double sum_ns = 0;
    for (guint r = 0; r < runs->len; r++) {
        struct rows run = g_array_index(runs, struct rows, r);
        for (size_t i = 0; i < run.count; i++) {
            const struct sample *sample = &analysis->recording->samples[run.at[i]];
            sum_ns += is_spinning(timeline, sample) ? (double)sample->weight : 0;
        }
    }
    return sum_ns;
}

// The mean number of threads in the run queue; NAN if unknown.
static double queued_threads(struct analysis *analysis, const GArray *spans)
{
    double queued_ns = 0, known_ns = 0;
    for (guint i = 0; i < spans->len; i++) {
        struct summary summary = {0};
        summary_add(&summary, analysis, g_array_index(spans, struct span, i));
        queued_ns += (double)summary.kind_ns[KIND_RUNQUEUE];
        known_ns += (double)summary.known_ns[KIND_RUNQUEUE];
    }
    return known_ns > 0 ? queued_ns / known_ns : NAN;
}

// The CPU time that the line gives for the points from `first` to `end`, in the spans `within`.
static double expected_ns(const struct load_curve *curve, const struct knee_fit *fit, size_t first,
                          size_t end, const GArray *within)
{
    double sum_ns = 0;
    for (size_t i = first; i < end; i++) {
        g_autoptr(GArray) spans = spans_intersect(group_at(curve, i)->spans, within);
        sum_ns += MAX(0, knee_fit_line(fit, point_at(curve, i)->load)) / 100 *
                  (double)spans_length(spans);
    }
    return sum_ns;
}

static bool has_company(const struct analysis *analysis)
{
    for (uint32_t id = 1; id < analysis->recording->process_count; id++)
        if (!analysis_find(analysis, id) && analysis->index->processes[id].sampled_ns > 0)
            return true;
    return false;
}

// The process whose CPU time `above` is furthest over `factor` times that `below`.
static uint32_t most_grown(const struct analysis *analysis, const GArray *below, double factor,
                           const GArray *above)
{
    uint32_t process_id = 0;
    double most_ns = 0;
    for (guint i = 0; i < analysis->processes->len; i++) {
        const struct analysis *process = analysis_process(analysis, i);
        g_autoptr(Tally) before = cpu_samples_by_stack(process, below);
        g_autoptr(Tally) after = cpu_samples_by_stack(process, above);
        double grown_ns = (double)tally_total(after) - factor * (double)tally_total(before);
        if (grown_ns > most_ns) {
            most_ns = grown_ns;
            process_id = process->process_id;
        }
    }
    return process_id;
}

// Had there been no knee, each stack would have kept its share of the CPU that the line gives.
static void explain(struct analysis *analysis, const struct load_curve *curve, struct knee *knee)
{
    const struct knee_fit *fit = &knee->fit;
    g_autoptr(GArray) sampled = analysis_covered(analysis, SOURCE_SAMPLES, EVIDENCE_LOWER_BOUND);
    g_autoptr(GArray) all_below = spans_of(curve, 0, fit->low + 1);
    g_autoptr(GArray) all_above = spans_of(curve, fit->high, curve->points->len);
    g_autoptr(GArray) below = spans_intersect(all_below, sampled);
    g_autoptr(GArray) above = spans_intersect(all_above, sampled);
    g_autoptr(Tally) before = cpu_samples_by_stack(analysis, below);
    g_autoptr(Tally) after = cpu_samples_by_stack(analysis, above);
    double line_ns = expected_ns(curve, fit, fit->high, curve->points->len, above);
    double factor = line_ns / expected_ns(curve, fit, 0, fit->low + 1, below);
    // A line that gives next to no CPU below the knee is nothing to scale from.
    if (tally_total(before) == 0 || tally_total(after) == 0 || !(factor < 1e6))
        return;
    // The curve is of all processes. This one has a part in the knee if it passed its own line by
    // half as much as they all passed theirs.
    double all_ratio = levels_mean_over(measure_of(analysis, MEASURE_CPU)->levels, above) *
                       (double)spans_length(above) / line_ns;
    double own_ratio = (double)tally_total(after) / (factor * (double)tally_total(before));
    knee->is_elsewhere = has_company(analysis) && own_ratio - 1 < (all_ratio - 1) / 2;
    if (knee->is_elsewhere)
        return;
    double queued = queued_threads(analysis, above) - queued_threads(analysis, below);
    if (!isnan(queued))
        knee->queued_ns = llround(MAX(0, queued) * (double)spans_length(above));
    knee->process_id = most_grown(analysis, below, factor, above);
    knee->growth = growth_new(analysis->recording, before, factor, after);
    if (knee->growth->total_ns > 0 && analysis_has(analysis, SOURCE_LOCKS)) {
        double grown_ns = spinning_ns(analysis, above) - factor * spinning_ns(analysis, below);
        knee->spin_share = CLAMP(grown_ns / (double)knee->growth->total_ns, 0, 1);
    }
}

static void *knee_run(struct analysis *analysis)
{
    const struct load_curve *curve = load_curve_of(analysis);
    struct knee_fit fit;
    if (!curve || !knee_fit(point_at(curve, 0), curve->points->len, &fit))
        return NULL;
    // Where a point stands for a range of loads, the knee may lie in either range.
    struct knee knee = {.fit = fit,
                        .load_low = group_at(curve, fit.low)->least_load,
                        .load_high = group_at(curve, fit.high)->most_load,
                        .cpu_low = point_at(curve, fit.low)->cpu,
                        .cpu_high = point_at(curve, fit.high)->cpu,
                        .extra_ns = NONE,
                        .queued_ns = NONE,
                        .spin_share = NAN};
    g_autoptr(GArray) above = spans_of(curve, fit.high, curve->points->len);
    if (above->len > 0) {
        double extra_ns = 0;
        for (size_t i = fit.high; i < curve->points->len; i++)
            extra_ns += MAX(0, excess_at(curve, &fit, i)) / 100 *
                        (double)spans_length(group_at(curve, i)->spans);
        knee.extra_ns = llround(MIN(extra_ns, 1e18));
        knee.first = g_array_index(above, struct span, 0);
        explain(analysis, curve, &knee);
    }
    if (is_credible(curve, &knee))
        return g_memdup2(&knee, sizeof knee);
    growth_free(knee.growth);
    return NULL;
}

static void knee_free(void *data)
{
    growth_free(((struct knee *)data)->growth);
    g_free(data);
}

const struct knee *knee_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {knee_run, knee_free};
    return analysis_result(analysis, &analyzer);
}

static struct fact *knee_fact(const struct recording *recording, const struct load_curve *curve,
                              const struct knee *knee)
{
    bool explained = knee->growth && knee->growth->total_ns > 0;
    bool spins = knee->spin_share >= MOSTLY_SPINNING;
    const char *code = knee->is_elsewhere ? "knee.elsewhere"
                       : !explained       ? "knee.unexplained"
                       : spins            ? "knee.spinning"
                                          : "knee";
    return FACT(
        code, figure_flag("by_connections", curve->by_connections),
        figure_number("load_low", knee->load_low), figure_number("load_high", knee->load_high),
        figure_measure("cpu_low", UNIT_NUMBER, knee->cpu_low),
        figure_measure("cpu_high", UNIT_NUMBER, knee->cpu_high),
        figure_measure("slope", UNIT_NUMBER, knee->fit.slope),
        figure_measure("cpu_expected", UNIT_NUMBER, knee_fit_line(&knee->fit, knee->load_high)),
        figure_facts("calls", explained
                                  ? growth_facts(recording, knee->growth, knee->growth->total_ns)
                                  : NULL),
        figure_measure("spin_share", UNIT_SHARE, knee->spin_share),
        figure_flag("mostly_spinning", spins),
        figure_total("queued_ns",
                     explained && knee->queued_ns > knee->extra_ns / 10 ? knee->queued_ns : NONE));
}

// Whether the curve has the loads that the line needs, and two above them.
static bool could_show_knee(const struct load_curve *curve)
{
    size_t loads = 1;
    for (size_t i = 1; i < curve->points->len; i++)
        loads += point_at(curve, i)->load != point_at(curve, i - 1)->load;
    return loads >= KNEE_LOADS_BELOW + 2;
}

void knee_find(struct analysis *analysis, struct findings *findings)
{
    const struct load_curve *curve = load_curve_of(analysis);
    if (!curve)
        return;
    const struct knee *knee = knee_of(analysis);
    if (knee || could_show_knee(curve))
        findings_examined(findings, "load");
    else if (!curve->by_connections)
        findings_unexamined(findings, FACT("load.few-loads"));
    if (!knee)
        return;
    bool blamed = knee->growth && knee->growth->calls->len > 0;
    findings_add(
        findings,
        &(struct finding){
            knee_fact(analysis->recording, curve, knee), .process_id = knee->process_id,
            .evidence = curve->cpu_is_measured ? EVIDENCE_SAMPLED : EVIDENCE_LOGGED,
            // So the process that has the knee leads the report.
            .cost_ns = knee->is_elsewhere ? 0 : MAX(0, knee->extra_ns) + MAX(0, knee->queued_ns),
            .worst = knee->first,
            .stack_id =
                blamed ? g_array_index(knee->growth->calls, struct grown_call, 0).stack_id : 0});
}
