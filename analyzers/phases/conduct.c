#include "analyzers/phases/conduct.h"

#include "analyzers/series/cpu_samples.h"
#include "analyzers/summary.h"
#include "schema/series_names.h"

#include <math.h>

// A program runs in bursts, so neighbouring samples are not independent.
#define BURST_NS (5 * NS_PER_MS)
// The least change in a function's share of the CPU time.
#define FUNCTION_STEP 0.3
enum { MOST_FUNCTIONS = 48, KEYS = 4 };

static const struct {
    const char *name;
    double step;
    enum reach reach;
    bool off_cpu;
} kinds[KIND_WORKING] = {
    [KIND_STW] = {"time paused", 0.2, REACH_PROGRAM},
    [KIND_FROZEN] = {"time frozen", 0.3, REACH_PROGRAM, true},
    [KIND_THROTTLE] = {"time throttled", 0.3, REACH_PROGRAM, true},
    [KIND_RUNQUEUE] = {"time in the run queue", 0.4, REACH_MACHINE, true},
    [KIND_FAULT] = {"time in page faults", 0.25, REACH_PROGRAM},
    [KIND_ASSIST] = {"time in assists", 0.25, REACH_PROGRAM},
    [KIND_SWEEP] = {"time sweeping", 0.25, REACH_PROGRAM},
    [KIND_LOCAL_GC] = {"time in local collections", 0.25, REACH_PROGRAM},
    [KIND_BACKGROUND] = {"time in background collection", 0.25, REACH_PROGRAM},
    [KIND_SPIN] = {"time spinning", 0.3, REACH_PROGRAM},
    [KIND_LOCK] = {"time asleep on locks", 0.4, REACH_MACHINE, true},
    [KIND_BLOCKED] = {"time blocked", 0.4, REACH_MACHINE, true},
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

static GArray *samples_in(const struct analysis *analysis, const struct bins *bins)
{
    g_autoptr(GArray) spans = g_array_append_val(spans_new(), bins->span);
    return cpu_samples_find(analysis, spans);
}

// For an import, which has samples and no series.
static void add_sampled_cpu(const struct analysis *analysis, const struct bins *bins,
                            GArray *levels)
{
    if (!analysis_has(analysis, SOURCE_SAMPLES))
        return;
    g_autofree double *sums_ns = g_new0(double, bins->count);
    g_autoptr(GArray) runs = samples_in(analysis, bins);
    for (guint r = 0; r < runs->len; r++) {
        struct rows run = g_array_index(runs, struct rows, r);
        for (size_t i = 0; i < run.count; i++) {
            const struct sample *sample = row_index_sample(analysis->recording, run, i);
            sums_ns[bins_index(bins, sample->time_ns)] += (double)sample->weight;
        }
    }
    for (size_t i = 0; i < bins->count; i++) {
        struct span span = bins_span(bins, i);
        add_level(levels, span, sums_ns[i] / (double)span_length(span), 1);
    }
}

// The CPU that threads wanted, from what they got and the share that the hypervisor took.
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
    const GArray *running = cpu->levels; // `cpu` moves as the array grows
    for (enum kind kind = 0; kind < KIND_WORKING; kind++) {
        struct measure measure = {.name = kinds[kind].name,
                                  .unit = UNIT_SHARE,
                                  .reach = kinds[kind].reach,
                                  .step = kinds[kind].step,
                                  .ratio = 1,
                                  .grain_ns = BURST_NS};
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

// A struct share for each of the functions that most time counts for. Fills in `keys`, by stack id,
// for the stacks that were sampled.
static GArray *busiest_functions(const struct analysis *analysis, struct span span,
                                 struct keys *keys)
{
    g_autoptr(Tally) stacks = cpu_samples_by_stack_in(analysis, span);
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

// The sampled time in one bin.
struct bin_times {
    int64_t all_ns;
    int64_t function_ns[1 + MOST_FUNCTIONS]; // by rank, from 1; the first is for all the others
};

// Fills in `times`, by bin, for `functions` (struct share). Returns the longest sample period.
static int64_t time_functions(const struct analysis *analysis, const struct bins *bins,
                              const struct keys *keys, const GArray *functions,
                              struct bin_times *times)
{
    g_autofree uint8_t *ranks = g_new0(uint8_t, analysis->recording->symbol_count);
    for (guint i = 0; i < functions->len; i++)
        ranks[g_array_index(functions, struct share, i).id] = (uint8_t)(i + 1);
    int64_t period_ns = 0;
    g_autoptr(GArray) runs = samples_in(analysis, bins);
    for (guint r = 0; r < runs->len; r++) {
        struct rows run = g_array_index(runs, struct rows, r);
        for (size_t i = 0; i < run.count; i++) {
            const struct sample sample = *row_index_sample(analysis->recording, run, i);
            struct bin_times *bin = &times[bins_index(bins, sample.time_ns)];
            period_ns = MAX(period_ns, sample.weight);
            bin->all_ns += sample.weight;
            for (int k = 0; k < KEYS; k++)
                bin->function_ns[ranks[keys[sample.stack_id].symbols[k]]] += sample.weight;
        }
    }
    return period_ns;
}

void conduct_add_functions(const struct analysis *analysis, const struct bins *bins,
                           GArray *measures)
{
    const struct recording *recording = analysis->recording;
    g_autofree struct keys *keys = g_new0(struct keys, recording->stack_count);
    g_autoptr(GArray) functions = busiest_functions(analysis, bins->span, keys);
    g_autofree struct bin_times *times = g_new0(struct bin_times, bins->count);
    int64_t period_ns = time_functions(analysis, bins, keys, functions, times);

    for (guint i = 0; i < functions->len; i++) {
        struct measure measure = {
            .name = recording->symbols[g_array_index(functions, struct share, i).id].name,
            .unit = UNIT_SHARE,
            .reach = REACH_PROGRAM,
            .step = FUNCTION_STEP,
            .ratio = 1,
            .grain_ns = MAX(BURST_NS, period_ns),
            .levels = levels_new()};
        for (size_t bin = 0; bin < bins->count; bin++) {
            struct span span = bins_span(bins, bin);
            double all_ns = (double)times[bin].all_ns;
            if (all_ns > 0)
                add_level(measure.levels, span, (double)times[bin].function_ns[i + 1] / all_ns,
                          all_ns / (double)span_length(span));
        }
        g_array_append_val(measures, measure);
    }
}
