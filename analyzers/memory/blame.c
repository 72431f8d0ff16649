// With the memory controllers' counters, the verdict goes by the program's share of the rise in
// reads. With only the program's own counter, it is `self` if that traffic doubled and rose by 2
// GB/s, `neighbour` if it did not rise or is under 0.5 GB/s, and never `both`. Last-level misses
// and Zen 2's fills lack some prefetches, so they never give `neighbour` or `both`. A counter that
// the recorder could not vouch for gives no verdict at all.
#include "analyzers/memory/blame.h"

#include "analyzers/thresholds.h"
#include "schema/series_names.h"

#include <math.h>

// Ordinary stores read each line first, so a rise with more writes than this is of another sort.
#define MOST_WRITES_PER_READ 1.5
// Others had a part in the rise only if the program's share cannot be as great as this.
#define MOST_SHARE_OF_BOTH 0.9

// A quantity in calm time, and in the episode. Either may be NAN.
struct change {
    double from, to;
};

struct trial {
    struct analysis *analysis;
    const GArray *calm;
    struct memory_episode *episode;
};

static struct change change_of(const struct trial *trial, const GArray *levels)
{
    return (struct change){levels_mean_over(levels, trial->calm),
                           levels_mean(levels, trial->episode->whole)};
}

static struct change measured(const struct trial *trial, enum measure_id id)
{
    return change_of(trial, measure_of(trial->analysis, id)->levels);
}

static double rise(struct change change)
{
    return change.to - change.from;
}

static bool traffic_rose(struct change traffic)
{
    return rise(traffic) >= TRAFFIC_RISE_BYTES && traffic.to >= TRAFFIC_RISE_RATIO * traffic.from;
}

static bool measure_rose(const struct trial *trial, enum measure_id id)
{
    struct change change = measured(trial, id);
    return rise(change) > 0 &&
           measure_differs(measure_of(trial->analysis, id), change.from, change.to);
}

static void add_reason(struct trial *trial, struct fact *reason)
{
    g_ptr_array_add(trial->episode->reasons, reason);
}

static struct fact *change_fact(const char *code, enum measure_unit unit, struct change change)
{
    return FACT(code, figure_measure("from", unit, change.from),
                figure_measure("to", unit, change.to));
}

// `why` and `settle` are codes.
static enum memory_verdict undecided(struct trial *trial, const char *why, const char *settle)
{
    add_reason(trial, FACT(why));
    trial->episode->settle = settle;
    return VERDICT_SLOW;
}

// Without root, the program's counter leaves out what the kernel copies for it.
static bool unseen_work_rose(const struct trial *trial)
{
    struct change system = change_of(trial, levels_of(trial->analysis, SERIES_TARGET_SYSTEM));
    return !analysis_has(trial->analysis, SOURCE_KERNEL_SAMPLES) && rise(system) > 0 &&
           measure_differs(measure_of(trial->analysis, MEASURE_USER_CPU), system.from, system.to);
}

// A program that streams may read mostly through prefetches, so such an estimate can only accuse
// it.
static bool lacks_prefetches(const struct trial *trial)
{
    return analysis_has_note(trial->analysis, "memory.no-prefetches");
}

// An event may open and never count, as under a hypervisor. The others of its name are then only a
// part of the traffic.
static bool lacks_a_part(const struct trial *trial, const char *name)
{
    const struct recording *recording = trial->analysis->recording;
    for (uint32_t id = 1; id < recording->series_count; id++)
        if (g_str_equal(recording->series[id].name, name) &&
            levels_of_series(trial->analysis, id)->len == 0)
            return true;
    return false;
}

// The program's reads did not rise, and no counter tells writes from reads. Writes that fill no
// line would look the same, and the kernel may clear each fresh page with such writes.
static enum memory_verdict acquit_by_reads(struct trial *trial, const char *settle)
{
    if (measure_rose(trial, MEASURE_FAULTS))
        return undecided(trial, "reason.faults", settle);
    if (unseen_work_rose(trial))
        return undecided(trial, "reason.kernel-time", "settle.root");
    add_reason(trial, FACT("reason.reads-only"));
    return VERDICT_NEIGHBOUR;
}

// The program's estimate has its reads alone. Each may bring a write with it, so its share of the
// machine's rise lies in a range, and a verdict must hold for all of that range.
static enum memory_verdict by_both_counters(struct trial *trial, struct change own,
                                            struct change all)
{
    static const char settle[] = "settle.alone";
    if (lacks_a_part(trial, SERIES_DRAM_READ) || lacks_a_part(trial, SERIES_DRAM_SUM))
        return undecided(trial, "reason.unproven", "settle.doctor");
    if (!traffic_rose(all))
        return undecided(trial, "reason.no-rise", settle);
    double writes = rise(change_of(trial, levels_of(trial->analysis, SERIES_DRAM_WRITE)));
    double reads = rise(all) - (isnan(writes) ? 0 : writes);
    if (writes > MOST_WRITES_PER_READ * reads)
        return undecided(trial, "reason.writes", settle);
    double least = rise(own) / reads, most = isnan(writes) ? 2 * least : least;
    if (least >= SELF_TRAFFIC_SHARE)
        return VERDICT_SELF;
    if (lacks_prefetches(trial))
        return undecided(trial, "reason.prefetches", settle);
    if (most <= NEIGHBOUR_TRAFFIC_SHARE)
        return isnan(writes) ? acquit_by_reads(trial, settle) : VERDICT_NEIGHBOUR;
    if (least > NEIGHBOUR_TRAFFIC_SHARE && most < MOST_SHARE_OF_BOTH)
        return VERDICT_BOTH;
    return undecided(trial, "reason.summed", settle);
}

// With no total to take a share of, it takes twice the usual rise to blame the program.
static enum memory_verdict by_own_counter(struct trial *trial, struct change own)
{
    static const char settle[] = "settle.controllers";
    trial->episode->settle = settle;
    if (rise(own) >= 2 * TRAFFIC_RISE_BYTES && own.to >= 2 * own.from)
        return VERDICT_SELF;
    if (lacks_prefetches(trial) || lacks_a_part(trial, SERIES_TARGET_DRAM))
        return undecided(trial, "reason.prefetches", "settle.alone");
    if (own.to <= TRAFFIC_RISE_RATIO * own.from || own.to < TRAFFIC_RISE_BYTES / 2)
        return acquit_by_reads(trial, settle);
    return undecided(trial, "reason.small-rise", settle);
}

// Adds the hint if the measure rose.
static bool hint_rise(struct trial *trial, enum measure_id id, const char *code)
{
    if (!measure_rose(trial, id))
        return false;
    enum measure_unit unit = measure_of(trial->analysis, id)->unit;
    g_ptr_array_add(trial->episode->hints, change_fact(code, unit, measured(trial, id)));
    return true;
}

// A program has readings only around the time that it is busy, so a gap counts as idle.
static double mean_or_idle(const GArray *levels, const GArray *spans)
{
    double sum = 0;
    for (guint i = 0; i < spans->len; i++)
        sum += levels_sum(levels, g_array_index(spans, struct span, i)).value;
    return sum / (double)spans_length(spans);
}

static bool hint_program(struct trial *trial)
{
    const struct recording *recording = trial->analysis->recording;
    const char *name = NULL;
    double most = measure_of(trial->analysis, MEASURE_OTHERS_CPU)->step / 2;
    for (uint32_t id = 1; id < recording->series_count; id++) {
        if (!g_str_equal(recording->series[id].name, SERIES_OTHER_CPU))
            continue;
        const GArray *levels = levels_of_series(trial->analysis, id);
        struct span whole = trial->episode->whole;
        double more = levels_sum(levels, whole).value / (double)span_length(whole) -
                      mean_or_idle(levels, trial->calm);
        name = more > most ? recording->series[id].detail : name;
        most = MAX(most, more);
    }
    if (name)
        g_ptr_array_add(trial->episode->hints, FACT("hint.process", figure_text("name", name),
                                                    figure_measure("cpus", UNIT_CPUS, most)));
    return name != NULL;
}

static void add_hints(struct trial *trial)
{
    bool own = hint_rise(trial, MEASURE_FAULTS, "hint.own-faults");
    // System time is no hint: slow memory itself lengthens calls such as mmap.
    own |= hint_rise(trial, MEASURE_USER_CPU, "hint.own-cpu");
    bool local = hint_program(trial) || hint_rise(trial, MEASURE_OTHERS_CPU, "hint.others-cpu");
    local |= hint_rise(trial, MEASURE_OTHERS_FAULTS, "hint.others-faults");
    local |= hint_rise(trial, MEASURE_MEMORY_PRESSURE, "hint.pressure");
    if (!own && !isnan(rise(measured(trial, MEASURE_FAULTS))))
        g_ptr_array_add(trial->episode->hints, FACT("hint.own-calm"));
    // The memory controllers count every tenant's traffic, and have had their say.
    if (!own && !local && !isnan(rise(measured(trial, MEASURE_OTHERS_CPU))) &&
        isnan(rise(measured(trial, MEASURE_ALL_TRAFFIC))))
        g_ptr_array_add(trial->episode->hints, FACT("hint.machine-calm"));
}

void blame_episode(struct analysis *analysis, const GArray *calm, double calm_latency_ns,
                   struct memory_episode *episode)
{
    struct trial trial = {analysis, calm, episode};
    add_reason(&trial,
               FACT("reason.latency",
                    figure_measure("latency_ns", UNIT_NS, episode->latency_ratio * calm_latency_ns),
                    figure_measure("calm_ns", UNIT_NS, calm_latency_ns)));
    struct change own = measured(&trial, MEASURE_OWN_TRAFFIC),
                  all = measured(&trial, MEASURE_ALL_TRAFFIC);
    if (!isnan(rise(all)))
        add_reason(&trial, change_fact("reason.machine-traffic", UNIT_BYTES_PER_S, all));
    if (!isnan(rise(own)))
        add_reason(&trial, change_fact("reason.own-traffic", UNIT_BYTES_PER_S, own));
    if (isnan(rise(own)))
        episode->verdict = undecided(&trial, "reason.no-counter", "settle.counters");
    else if (analysis_has_note(analysis, "memory.unproven"))
        episode->verdict = undecided(&trial, "reason.unproven", "settle.doctor");
    else
        episode->verdict =
            isnan(rise(all)) ? by_own_counter(&trial, own) : by_both_counters(&trial, own, all);
    if (episode->verdict == VERDICT_SLOW)
        add_hints(&trial);
}
