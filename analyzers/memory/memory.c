// An episode is a stretch in which the canary's latency, net of any slowing of its control, is well
// above the calm level. That level is the median outside episodes, over the whole file whatever the
// range. Without an episode the verdict is `quiet` only if latency was plainly normal. The
// recording's verdict is that of the episodes that last longest together. In a flight recording's
// expired time, edges are as coarse as the thinned readings.
#include "analyzers/memory/memory.h"

#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"
#include "schema/series_names.h"

#include <math.h>

const char *const memory_source_names[] = {"none", "canary", "core", "uncore", NULL};
const char *const memory_verdict_names[] = {"unknown",   "quiet", "slow", "self",
                                            "neighbour", "both",  NULL};

// An episode may fill most of a recording, so the first guess at the calm level is a low one.
#define CALM_QUANTILE 0.15
// Idle local DRAM answers in 70 to 170 ns, from desktops to servers of several dies in a virtual
// machine. Up to this is plainly normal. More may be normal for some machine, or may be contention.
#define NORMAL_LATENCY_NS 200
// Calm time is calm only if this share of it is near its level.
#define STEADY_SHARE 0.75

static enum memory_source source_of(struct analysis *analysis)
{
    return measure_of(analysis, MEASURE_ALL_TRAFFIC)->levels->len   ? MEMORY_UNCORE
           : measure_of(analysis, MEASURE_OWN_TRAFFIC)->levels->len ? MEMORY_CORE
           : measure_of(analysis, MEASURE_LATENCY)->levels->len     ? MEMORY_CANARY
                                                                    : MEMORY_NONE;
}

// The canary's latency, less what a slower CPU explains. The control's usual level is its median
// over the time with the lowest latency: a low quantile of its own would be a burst of turbo.
static GArray *net_latency(struct analysis *analysis, const GArray *known)
{
    const GArray *latency = levels_of(analysis, SERIES_CANARY_LATENCY);
    const GArray *control = levels_of(analysis, SERIES_CANARY_CONTROL);
    double lowest_ns = levels_quantile(latency, known, CALM_QUANTILE);
    g_autoptr(GArray) high = levels_above(latency, SLOW_MEMORY_RATIO * lowest_ns, SLOW_MEMORY_NS);
    g_autoptr(GArray) low = spans_subtract(known, high);
    double usual = levels_quantile(control, low, 0.5);
    // A stray reading of the control must not punch a hole in an episode.
    g_autoptr(GArray) smooth = levels_smooth(control);
    GArray *net = g_array_copy((GArray *)latency);
    for (guint i = 0; i < net->len; i++) {
        struct level *level = &g_array_index(net, struct level, i);
        double slowing = levels_mean(smooth, level_span(level)) / usual;
        // A slower clock hardly lengthens a load. Discounted in full, its time would set a calm
        // level that makes all the rest look slow.
        if (slowing > 1 && level->value > lowest_ns)
            level->value = MAX(lowest_ns, level->value / slowing);
    }
    return net;
}

// Noise beside a deep episode passes the fixed limit now and then, so each edge is moved to where
// latency passes halfway to the episode's own level, if that is near.
static struct span sharpen(const GArray *latency, double calm_ns, struct span episode)
{
    g_autoptr(GArray) inside = levels_new();
    for (size_t i = ranges_seek(latency, episode.start_ns);
         i < latency->len && g_array_index(latency, struct level, i).start_ns < episode.end_ns; i++)
        g_array_append_val(inside, g_array_index(latency, struct level, i));
    g_autoptr(GArray) known = levels_known(inside);
    double halfway = sqrt(calm_ns * levels_quantile(inside, known, 0.5));
    g_autoptr(GArray) core = levels_above(inside, halfway, SLOW_MEMORY_NS);
    if (core->len == 0)
        return episode;
    struct span hull = {g_array_index(core, struct span, 0).start_ns,
                        g_array_index(core, struct span, core->len - 1).end_ns};
    return (struct span){
        hull.start_ns - episode.start_ns < SLOW_MEMORY_NS ? hull.start_ns : episode.start_ns,
        episode.end_ns - hull.end_ns < SLOW_MEMORY_NS ? hull.end_ns : episode.end_ns};
}

// The level of the stretches in which latency stayed far below `usual_ns`; NAN if there is none.
static double faster_level(const GArray *latency, double usual_ns)
{
    g_autoptr(GArray) negated = g_array_copy((GArray *)latency);
    for (guint i = 0; i < negated->len; i++)
        g_array_index(negated, struct level, i).value *= -1;
    g_autoptr(GArray) fast =
        levels_above(negated, -usual_ns / MEMORY_FINDING_RATIO, SLOW_MEMORY_NS);
    return levels_quantile(latency, fast, 0.5);
}

static double calm_level(const GArray *latency, const GArray *known)
{
    double limit = SLOW_MEMORY_RATIO * levels_quantile(latency, known, CALM_QUANTILE);
    g_autoptr(GArray) suspect = levels_above(latency, limit, SLOW_MEMORY_NS);
    g_autoptr(GArray) clear = spans_subtract(known, suspect);
    double usual_ns = levels_quantile(latency, clear, 0.5);
    // However briefly it lasted, a normal latency is the calm beside one that is not.
    double faster_ns = faster_level(latency, usual_ns);
    return usual_ns > NORMAL_LATENCY_NS && faster_ns <= NORMAL_LATENCY_NS ? faster_ns : usual_ns;
}

// Sets the calm time and its latency, and returns the rest.
static GArray *find_slow_spans(struct memory *memory, const GArray *latency, const GArray *known)
{
    memory->calm_latency_ns = calm_level(latency, known);
    GArray *slow =
        levels_above(latency, SLOW_MEMORY_RATIO * memory->calm_latency_ns, SLOW_MEMORY_NS);
    for (guint i = 0; i < slow->len; i++)
        g_array_index(slow, struct span, i) =
            sharpen(latency, memory->calm_latency_ns, g_array_index(slow, struct span, i));
    memory->calm = spans_subtract(known, slow);
    return slow;
}

static void episode_clear(void *data)
{
    struct memory_episode *episode = data;
    g_ptr_array_unref(episode->reasons);
    g_ptr_array_unref(episode->hints);
    g_array_unref(episode->moves);
}

// The calm time to compare an episode with. Load drifts over hours, so it is the nearest.
static GArray *calm_around(const GArray *calm, struct span episode)
{
    int64_t reach_ns = MAX(NEARBY_CALM_NS, span_length(episode));
    g_autoptr(GArray) around = spans_new();
    g_array_append_vals(around,
                        &(struct span){episode.start_ns - reach_ns, episode.end_ns + reach_ns}, 1);
    g_autoptr(GArray) near = spans_intersect(calm, around);
    return spans_length(near) >= LEAST_CANARY_NS ? g_steal_pointer(&near)
                                                 : g_array_ref((GArray *)calm);
}

static void add_episode(struct analysis *analysis, struct memory *memory, const GArray *latency,
                        struct span whole)
{
    struct span span = span_clip(whole, analysis->recording->range);
    if (span_length(span) == 0)
        return;
    g_autoptr(GArray) during = spans_new();
    g_array_append_val(during, whole);
    g_autoptr(GArray) calm = calm_around(memory->calm, whole);
    struct memory_episode episode = {
        .span = span,
        .whole = whole,
        .latency_ratio = levels_quantile(latency, during, 0.5) / memory->calm_latency_ns,
        .reasons = facts_new(),
        .hints = facts_new(),
        .moves = measures_moved(measures_of(analysis), calm, during),
    };
    blame_episode(analysis, calm, memory->calm_latency_ns, &episode);
    g_array_append_val(memory->episodes, episode);
}

static int compare_episodes(gconstpointer left, gconstpointer right)
{
    const struct memory_episode *a = left, *b = right;
    double harm_a = (double)span_length(a->span) * (1 - 1 / a->latency_ratio);
    double harm_b = (double)span_length(b->span) * (1 - 1 / b->latency_ratio);
    return (harm_a < harm_b) - (harm_a > harm_b);
}

static enum memory_verdict leading_verdict(const GArray *episodes)
{
    int64_t lengths_ns[VERDICT_COUNT] = {0};
    enum memory_verdict leader = VERDICT_QUIET;
    for (guint i = 0; i < episodes->len; i++) {
        const struct memory_episode *episode = &g_array_index(episodes, struct memory_episode, i);
        lengths_ns[episode->verdict] += span_length(episode->span);
        leader = lengths_ns[episode->verdict] > lengths_ns[leader] ? episode->verdict : leader;
    }
    return leader;
}

// Why the lack of an episode in the range does not show that memory was quiet; NULL if it does.
static const char *why_not_quiet(struct analysis *analysis, const struct memory *memory,
                                 const GArray *latency)
{
    double calm_ns = memory->calm_latency_ns;
    if (calm_ns > NORMAL_LATENCY_NS)
        return "latency.always-high";
    if (!isnan(faster_level(latency, calm_ns)))
        return "latency.briefly-low";
    g_autoptr(GArray) range = spans_new();
    g_array_append_vals(range, &analysis->recording->range, 1);
    if (levels_quantile(latency, range, STEADY_SHARE) >
        MAX(NORMAL_LATENCY_NS, MEMORY_FINDING_RATIO * calm_ns))
        return "latency.often-high";
    if (levels_mean(levels_of(analysis, SERIES_CANARY_NODES), SPAN_ALL) > 1)
        return "latency.numa";
    return NULL;
}

static const char *why_unexamined(struct analysis *analysis, const struct memory *memory,
                                  const GArray *latency, const GArray *known)
{
    if (known->len == 0)
        return "latency.no-canary";
    if (spans_length(known) < LEAST_CANARY_NS || !(memory->calm_latency_ns > 0) ||
        isnan(memory_latency_ns(analysis, analysis->recording->range)))
        return "latency.few-readings";
    return memory->episodes->len == 0 ? why_not_quiet(analysis, memory, latency) : NULL;
}

static void *memory_run(struct analysis *analysis)
{
    struct memory *memory = g_new0(struct memory, 1);
    memory->source = source_of(analysis);
    memory->episodes = g_array_new(false, false, sizeof(struct memory_episode));
    g_array_set_clear_func(memory->episodes, episode_clear);

    g_autoptr(GArray) known = levels_known(levels_of(analysis, SERIES_CANARY_LATENCY));
    g_autoptr(GArray) latency = net_latency(analysis, known);
    g_autoptr(GArray) slow = find_slow_spans(memory, latency, known);
    for (guint i = 0; memory->calm_latency_ns > 0 && i < slow->len; i++)
        add_episode(analysis, memory, latency, g_array_index(slow, struct span, i));
    g_array_sort(memory->episodes, compare_episodes);
    struct span life = analysis_span(analysis);
    g_autoptr(GArray) wanted = g_array_append_vals(spans_new(), &life, 1);
    spans_unite(wanted);
    memory->gap_share = gap_share(wanted, known);
    memory->why_unknown = memory->why_unexamined = why_unexamined(analysis, memory, latency, known);
    if (!memory->why_unknown && memory->episodes->len == 0 && memory->gap_share > 0)
        memory->why_unknown = "latency.partly";
    if (slow->len == 0 && memory->calm_latency_ns > NORMAL_LATENCY_NS)
        memory->calm_latency_ns = NAN;
    memory->verdict = memory->why_unknown ? VERDICT_UNKNOWN : leading_verdict(memory->episodes);
    return memory;
}

static void memory_free(void *data)
{
    struct memory *memory = data;
    g_array_unref(memory->calm);
    g_array_unref(memory->episodes);
    g_free(memory);
}

const struct memory *memory_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {memory_run, memory_free};
    return analysis_result(analysis, &analyzer);
}

double memory_latency_ns(struct analysis *analysis, struct span span)
{
    return levels_mean(levels_of(analysis, SERIES_CANARY_LATENCY), span);
}

double memory_bytes_per_s(struct analysis *analysis, struct span span)
{
    enum measure_id id =
        source_of(analysis) == MEMORY_UNCORE ? MEASURE_ALL_TRAFFIC : MEASURE_OWN_TRAFFIC;
    return levels_mean(measure_of(analysis, id)->levels, span);
}

struct tally *memory_traffic_by_stack(const struct analysis *analysis, struct span span)
{
    const struct recording *recording = analysis->recording;
    struct tally *stacks = tally_new();
    struct rows threads = analysis_threads(analysis);
    for (size_t t = 0; t < threads.count; t++) {
        struct rows samples = analysis->index->threads[threads.at[t]].other_samples;
        for (size_t i = 0; i < samples.count; i++) {
            const struct sample *sample = row_index_sample(recording, samples, i);
            if (recording->events[sample->event_id].kind == EVENT_MISS &&
                (sample->time_ns == NONE || span_contains(span, sample->time_ns)))
                tally_add(stacks, sample->stack_id, sample->weight * CACHE_LINE_BYTES);
        }
    }
    return stacks;
}

double memory_stolen_ns(struct analysis *analysis, struct span span)
{
    double ours = levels_mean(measure_of(analysis, MEASURE_CPU)->levels, span) /
                  levels_mean(levels_of(analysis, SERIES_MACHINE_BUSY), span);
    return fmin(1, ours) * levels_sum(levels_of(analysis, SERIES_MACHINE_STEAL), span).value;
}

static int compare_stolen(gconstpointer left, gconstpointer right, gpointer steal)
{
    double a = levels_sum(steal, *(const struct span *)left).value;
    double b = levels_sum(steal, *(const struct span *)right).value;
    return (a < b) - (a > b);
}

GArray *memory_steal_episodes(struct analysis *analysis)
{
    g_autoptr(GArray) all =
        levels_above(measure_of(analysis, MEASURE_STEAL)->levels, STEAL_SHARE, STEAL_NS);
    GArray *episodes = spans_new();
    for (guint i = 0; i < all->len; i++) {
        struct span span =
            span_clip(g_array_index(all, struct span, i), analysis->recording->range);
        if (span_length(span) > 0)
            g_array_append_val(episodes, span);
    }
    g_array_sort_with_data(episodes, compare_stolen,
                           (void *)levels_of(analysis, SERIES_MACHINE_STEAL));
    return episodes;
}
