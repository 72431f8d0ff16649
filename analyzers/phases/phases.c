// A phase begins where a measure of conduct.h or series/measures.h changes by its least step and by
// PHASE_SCORE standard errors, judged by the variation on both sides, so a quick rhythm is one
// phase. Other processes' CPU, pressure, connections and -e events are told where they moved, and
// never make a phase. In a flight recording the kinds of time come from its summaries, and a phase
// in expired time must span about five of the thinned readings.
#include "analyzers/phases/phases.h"

#include "analyzers/phases/conduct.h"
#include "analyzers/series/cpu_samples.h"

#include <math.h>

// Less would be a handful of samples.
#define LEAST_TOLD_NS (20 * NS_PER_MS)
#define LEAST_TOLD_KERNEL_SHARE 0.2

// Samples, and the time for which they were being taken.
struct sampled {
    struct tally *stacks;
    int64_t covered_ns;
};

static GArray *set_of(struct span span)
{
    return g_array_append_vals(spans_new(), &span, 1);
}

static struct sampled sampled_in(const struct analysis *analysis, struct span span)
{
    g_autoptr(GArray) whole = set_of(span);
    g_autoptr(GArray) on = analysis_covered(analysis, SOURCE_SAMPLES, EVIDENCE_LOWER_BOUND);
    g_autoptr(GArray) covered = spans_intersect(whole, on);
    return (struct sampled){cpu_samples_by_stack(analysis, covered), spans_length(covered)};
}

static double level_in(const struct phases *phases, enum measure_id id, struct span span)
{
    return levels_mean(g_array_index(phases->measures, struct measure, id).levels, span);
}

// Sets the phase's growth. Returns the calls that are worth telling; NULL if there are none.
static GPtrArray *find_growth(const struct recording *recording, struct phase *phase,
                              struct sampled before, struct sampled now)
{
    int64_t whole_ns = tally_total(now.stacks);
    if (whole_ns == 0)
        return NULL;
    phase->growth =
        growth_new(recording, before.covered_ns > 0 ? before.stacks : NULL,
                   (double)now.covered_ns / (double)MAX(1, before.covered_ns), now.stacks);
    if (phase->growth->total_ns < MAX(whole_ns / 10, LEAST_TOLD_NS))
        return NULL;
    return growth_facts(recording, phase->growth, whole_ns);
}

static void add_phase(struct analysis *analysis, struct phases *phases, struct span span)
{
    struct span last = {0};
    if (phases->list->len > 0)
        last = g_array_index(phases->list, struct phase, phases->list->len - 1).span;
    g_autoptr(GArray) earlier = set_of(last);
    g_autoptr(GArray) during = set_of(span);
    struct phase phase = {span, .moves = measures_moved(phases->measures, earlier, during)};

    struct sampled before = sampled_in(analysis, last), now = sampled_in(analysis, span);
    GPtrArray *calls = find_growth(analysis->recording, &phase, before, now);
    tally_free(before.stacks);
    tally_free(now.stacks);
    double cpus = level_in(phases, MEASURE_CPU, span),
           kernel = level_in(phases, MEASURE_KERNEL_SHARE, span);
    bool stands_out = phase.moves->len > 0 || !isnan(cpus) || calls;
    phase.summary =
        FACT(stands_out ? "phase" : "phase.plain", figure_facts("moves", moves_facts(phase.moves)),
             figure_measure("cpus", UNIT_CPUS, cpus),
             figure_measure("kernel_share", UNIT_SHARE,
                            kernel >= LEAST_TOLD_KERNEL_SHARE ? kernel : NAN),
             figure_facts("calls", calls), figure_flag("compared", before.covered_ns > 0));
    g_array_append_val(phases->list, phase);
}

static void phase_clear(void *data)
{
    struct phase *phase = data;
    fact_unref(phase->summary);
    g_array_unref(phase->moves);
    growth_free(phase->growth);
}

static void *phases_run(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    struct span span = analysis->process_id ? analysis_span(analysis) : recording->range;
    if (span_length(span) == 0 ||
        (recording->reading_count == 0 && !analysis_has(analysis, SOURCE_SAMPLES)))
        return NULL;
    struct bins bins = bins_for(span);
    struct phases *phases = g_new(struct phases, 1);
    *phases = (struct phases){g_array_new(false, false, sizeof(struct phase)),
                              conduct_measures(analysis, &bins)};
    g_array_set_clear_func(phases->list, phase_clear);

    // Functions help to find the cuts, but are told of by their stacks.
    guint told = phases->measures->len;
    conduct_add_functions(analysis, &bins, phases->measures);
    g_autoptr(GArray) ends = change_points_find(phases->measures, &bins);
    g_array_set_size(phases->measures, told);

    g_array_append_val(ends, span.end_ns);
    for (guint i = 0; i < ends->len; i++)
        add_phase(analysis, phases,
                  (struct span){i ? g_array_index(ends, int64_t, i - 1) : span.start_ns,
                                g_array_index(ends, int64_t, i)});
    return phases;
}

static void phases_free(void *data)
{
    struct phases *phases = data;
    g_array_unref(phases->list);
    g_array_unref(phases->measures);
    g_free(phases);
}

const struct phases *phases_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {phases_run, phases_free};
    return analysis_result(analysis, &analyzer);
}
