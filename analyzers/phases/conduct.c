#include "analyzers/phases/conduct.h"

#include "analyzers/series/growth.h"
#include "analyzers/summary.h"
#include "schema/series_names.h"

#include <math.h>

// A program runs in bursts, so neighbouring samples are not independent.
#define BURST_NS (5 * NS_PER_MS)
enum { MOST_FUNCTIONS = 48, KEYS = 4 };

static const struct {
    const char *name;
    double step;
    enum reach reach;
    bool off_cpu;
} kinds[KIND_WORKING] = {
    [KIND_STW] = {"time paused", 0.2, REACH_PROGRAM},
    [KIND_THROTTLE] = {"time throttled", 0.3, REACH_PROGRAM, true},
    [KIND_RUNQUEUE] = {"time in the run queue", 0.4, REACH_MACHINE, true},
    [KIND_FAULT] = {"time in page faults", 0.25, REACH_PROGRAM},
    [KIND_ASSIST] = {"time in assists", 0.25, REACH_PROGRAM},
    [KIND_SWEEP] = {"time sweeping", 0.25, REACH_PROGRAM},
    [KIND_LOCAL_GC] = {"time in local collections", 0.25, REACH_PROGRAM},
    [KIND_BACKGROUND] = {"time in background collection", 0.25, REACH_PROGRAM},
    [KIND_SPIN] = {"time spinning", 0.3, REACH_PROGRAM},
    [KIND_LOCK] = {"time asleep on locks", 0.4, REACH_MACHINE, true},
};

static void add_level(GArray *levels, struct span span, double value, double weight)
{
    g_array_append_vals(levels, &(struct level){span.start_ns, span.end_ns, value, weight}, 1);
}

// The mean number of threads in each kind, or for KIND_STW its share of the time.
static void count_threads(struct analysis *analysis, const struct bins *bins,
                          GArray *threads[KIND_WORKING])
{
    bool summarised = analysis->recording->expiry_count > 0;
    for (enum kind kind = 0; kind < KIND_WORKING; kind++) {
        g_autofree char *name = g_strconcat(SERIES_SUMMARY, kind_names[kind], NULL);
        threads[kind] =
            summarised ? g_array_ref((GArray *)levels_of(analysis, name)) : levels_new();
    }
    for (size_t i = 0; !summarised && i < bins->count; i++) {
        struct span span = bins_span(bins, i);
        struct summary summary = {0};
        summary_add(&summary, analysis, span);
        for (enum kind kind = 0; kind < KIND_WORKING; kind++)
            if (summary.known_ns[kind] == span_length(span))
                add_level(threads[kind], span,
                          (double)summary.kind_ns[kind] / (double)span_length(span), 1);
    }
}

// Calls `visit` with each clock sample of the process in the bins, and its bin.
static void each_sample(const struct analysis *analysis, const struct bins *bins,
                        void (*visit)(const struct sample *, size_t, void *), void *data)
{
    struct rows threads = analysis->index->processes[analysis->process_id].threads;
    for (size_t t = 0; t < threads.count; t++) {
        struct rows samples = analysis->index->threads[threads.at[t]].clock_samples;
        for (size_t i = 0; i < samples.count; i++) {
            const struct sample *sample = &analysis->recording->samples[samples.at[i]];
            if (span_contains(bins->span, sample->time_ns))
                visit(sample,
                      MIN((size_t)((sample->time_ns - bins->span.start_ns) / bins->width_ns),
                          bins->count - 1),
                      data);
        }
    }
}

static void add_weight(const struct sample *sample, size_t bin, void *sums_ns)
{
    ((double *)sums_ns)[bin] += (double)sample->weight;
}

// For an import, which has samples and no series.
static void add_sampled_cpu(const struct analysis *analysis, const struct bins *bins,
                            GArray *levels)
{
    g_autofree double *sums_ns = g_new0(double, bins->count);
    each_sample(analysis, bins, add_weight, sums_ns);
    for (size_t i = 0; analysis_has(analysis, SOURCE_SAMPLES) && i < bins->count; i++)
        add_level(levels, bins_span(bins, i), sums_ns[i] / (double)span_length(bins_span(bins, i)),
                  1);
}

static void undo_steal(struct level *level, double stolen_share)
{
    level->value /= stolen_share > 0 ? MAX(0.1, 1 - stolen_share) : 1;
}

// Samples fall unevenly among bins, so a part may exceed its whole.
static void part_of(struct level *level, double whole)
{
    level_divide(level, isnan(whole) ? NAN : MAX(whole, level->value));
}

GArray *conduct_measures(struct analysis *analysis, const struct bins *bins)
{
    GArray *measures = measures_new();
    const GArray *general = measures_of(analysis);
    g_array_append_vals(measures, general->data, general->len);
    for (guint i = 0; i < measures->len; i++)
        g_array_ref(g_array_index(measures, struct measure, i).levels);
    struct measure *cpu = &g_array_index(measures, struct measure, MEASURE_CPU);
    if (cpu->levels->len == 0) {
        g_array_unref(cpu->levels);
        cpu->levels = levels_new();
        add_sampled_cpu(analysis, bins, cpu->levels);
    }

    GArray *threads[KIND_WORKING];
    count_threads(analysis, bins, threads);
    g_autoptr(GArray) queued = levels_mix(cpu->levels, threads[KIND_RUNQUEUE], level_add);
    cpu->witness = levels_mix(queued, measure_of(analysis, MEASURE_STEAL)->levels, undo_steal);
    const GArray *running = cpu->levels;
    for (enum kind kind = 0; kind < KIND_WORKING; kind++) {
        struct measure measure = {kinds[kind].name, UNIT_SHARE, kinds[kind].reach,
                                  kinds[kind].step, 1,          BURST_NS};
        measure.levels = kind == KIND_STW ? g_array_ref(threads[kind])
                                          : levels_mix(threads[kind], running,
                                                       kinds[kind].off_cpu ? level_share : part_of);
        g_array_append_val(measures, measure);
        g_array_unref(threads[kind]);
    }
    return measures;
}

// The functions that a stack counts for: its leaf in user space, and the program's innermost few.
// Each stands once, and 0 fills the rest.
struct keys {
    uint32_t symbols[KEYS];
};

static struct keys keys_of(const struct recording *recording, uint32_t stack_id, GArray *scratch)
{
    struct keys keys = {0};
    recording_stack_symbols(recording, stack_in_user_space(recording, stack_id), scratch);
    for (guint depth = 0, count = 0; depth < scratch->len && count < KEYS; depth++) {
        uint32_t id = recording->symbols[g_array_index(scratch, uint32_t, depth)].canonical;
        bool fresh = depth == 0 || symbol_is_own(recording, id);
        for (guint i = 0; i < count; i++)
            fresh &= keys.symbols[i] != id;
        if (fresh)
            keys.symbols[count++] = id;
    }
    return keys;
}

struct function_times {
    struct keys *keys; // by stack id
    uint8_t *places;   // by symbol id: its row of `sums_ns`, or 0
    double *sums_ns;   // rows of bins; row 0 is for all samples
    size_t bin_count;
    int64_t period_ns;
};

static void add_to_functions(const struct sample *sample, size_t bin, void *data)
{
    struct function_times *times = data;
    times->period_ns = MAX(times->period_ns, sample->weight);
    times->sums_ns[bin] += (double)sample->weight;
    for (int i = 0; i < KEYS; i++) {
        size_t place = times->places[times->keys[sample->stack_id].symbols[i]];
        times->sums_ns[place * times->bin_count + bin] += place ? (double)sample->weight : 0;
    }
}

// Fills in `keys` for the stacks that were sampled, and returns a struct share for each function.
static GArray *busiest_functions(const struct analysis *analysis, struct span span,
                                 struct keys *keys)
{
    g_autoptr(GArray) spans = spans_new();
    g_array_append_val(spans, span);
    g_autoptr(Tally) stacks = growth_samples(analysis, spans);
    g_autoptr(GArray) shares = tally_shares(stacks);
    g_autoptr(GArray) scratch = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(Tally) functions = tally_new();
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        keys[share.id] = keys_of(analysis->recording, share.id, scratch);
        for (int k = 0; k < KEYS; k++)
            if (keys[share.id].symbols[k])
                tally_add(functions, keys[share.id].symbols[k], share.ns);
    }
    GArray *busiest = tally_shares(functions);
    return g_array_set_size(busiest, MIN(busiest->len, MOST_FUNCTIONS));
}

void conduct_add_functions(const struct analysis *analysis, const struct bins *bins,
                           GArray *measures)
{
    const struct recording *recording = analysis->recording;
    g_autofree struct keys *keys = g_new0(struct keys, recording->stack_count);
    g_autofree uint8_t *places = g_new0(uint8_t, recording->symbol_count);
    g_autoptr(GArray) functions = busiest_functions(analysis, bins->span, keys);
    for (guint i = 0; i < functions->len; i++)
        places[g_array_index(functions, struct share, i).id] = (uint8_t)(i + 1);
    g_autofree double *sums_ns = g_new0(double, (functions->len + 1) * bins->count);
    struct function_times times = {keys, places, sums_ns, bins->count, BURST_NS};
    each_sample(analysis, bins, add_to_functions, &times);

    for (guint i = 0; i < functions->len; i++) {
        struct measure measure = {
            recording->symbols[g_array_index(functions, struct share, i).id].name,
            UNIT_SHARE,
            REACH_PROGRAM,
            0.3,
            1,
            times.period_ns,
            levels_new()};
        for (size_t bin = 0; bin < bins->count; bin++)
            if (sums_ns[bin] > 0)
                add_level(measure.levels, bins_span(bins, bin),
                          sums_ns[(i + 1) * bins->count + bin] / sums_ns[bin],
                          sums_ns[bin] / (double)span_length(bins_span(bins, bin)));
        g_array_append_val(measures, measure);
    }
}
