// The findings `memory` and `steal`.
//
// The cost of a `memory` finding serves only to rank it: it assumes that half of the program's CPU
// time waits for memory.
#include "analyzers/memory/memory.h"
#include "analyzers/series/cpu_samples.h"
#include "analyzers/series/growth.h"
#include "analyzers/thresholds.h"

#include <math.h>

// The program's CPU time in a span; NAN if unknown.
static double cpu_ns(struct analysis *analysis, struct span span)
{
    return levels_mean(measure_of(analysis, MEASURE_CPU)->levels, span) * (double)span_length(span);
}

static bool was_affected(struct analysis *analysis, struct span span)
{
    return !(cpu_ns(analysis, span) < AFFECTED_CPUS * (double)span_length(span));
}

// The code that used the bandwidth, or else that whose share of CPU time grew.
struct suspects {
    GPtrArray *calls; // struct fact; NULL if no code stands out
    bool by_traffic;
    uint32_t stack_id; // of the first, if the program is to blame; else 0
};

static struct suspects find_suspects(struct analysis *analysis,
                                     const struct memory_episode *episode)
{
    bool ours = episode->verdict == VERDICT_SELF || episode->verdict == VERDICT_BOTH;
    g_autoptr(Tally) after = ours ? memory_traffic_by_stack(analysis, episode->span) : tally_new();
    g_autoptr(Tally) before = NULL;
    double factor = 0;
    if (tally_total(after) == 0) {
        tally_free(after);
        after = cpu_samples_by_stack_in(analysis, episode->span);
        before = cpu_samples_by_stack(analysis, memory_of(analysis)->calm);
        if (tally_total(before) == 0)
            return (struct suspects){0};
        factor = (double)tally_total(after) / (double)tally_total(before);
    }
    g_autoptr(Growth) growth = growth_new(analysis->recording, before, factor, after);
    const struct grown_call *first = (const struct grown_call *)growth->calls->data;
    if (growth->calls->len == 0 || first->ns < tally_total(after) / 10)
        return (struct suspects){0};
    return (struct suspects){growth_facts(analysis->recording, growth, tally_total(after)), !before,
                             ours ? first->stack_id : 0};
}

static void add_memory(struct analysis *analysis, struct findings *findings,
                       const struct memory_episode *worst, int64_t count, int64_t length_ns,
                       int64_t cost_ns)
{
    static const char *const codes[VERDICT_COUNT] = {[VERDICT_SLOW] = "memory",
                                                     [VERDICT_SELF] = "memory.self",
                                                     [VERDICT_NEIGHBOUR] = "memory.neighbour",
                                                     [VERDICT_BOTH] = "memory.both"};
    g_autoptr(GArray) moves = g_array_new(false, false, sizeof(struct move));
    for (guint i = 0; i < worst->moves->len; i++) {
        const struct move *move = &g_array_index(worst->moves, struct move, i);
        // The reasons tell of latency and traffic.
        if (move->measure->unit != UNIT_NS && move->measure->unit != UNIT_BYTES_PER_S)
            g_array_append_vals(moves, move, 1);
    }
    struct suspects suspects = find_suspects(analysis, worst);
    struct fact *fact = FACT(
        codes[worst->verdict], figure_count("count", count), figure_total("total_ns", length_ns),
        figure_measure("latency_ratio", UNIT_NUMBER, worst->latency_ratio),
        figure_instant("worst_start_ns", worst->span.start_ns),
        figure_instant("worst_end_ns", worst->span.end_ns),
        figure_facts("reasons", g_ptr_array_ref(worst->reasons)),
        figure_facts("moves", moves_facts(moves)), figure_facts("calls", suspects.calls),
        figure_flag("by_traffic", suspects.by_traffic),
        figure_facts("hints", g_ptr_array_ref(worst->hints)),
        figure_facts("settle", facts_of_one(worst->settle ? FACT(worst->settle) : NULL)));
    findings_add(findings, &(struct finding){fact, .evidence = EVIDENCE_SAMPLED, .cost_ns = cost_ns,
                                             .worst = worst->span, .stack_id = suspects.stack_id});
}

static void find_slow_memory(struct analysis *analysis, struct findings *findings)
{
    // A guess, which only ranks the finding: this much of a program's time waits for memory.
    const double waiting_share = 0.5;
    const struct memory *memory = memory_of(analysis);
    const struct memory_episode *worst = NULL;
    int64_t count = 0, length_ns = 0;
    double cost_ns = 0;
    for (guint i = 0; i < memory->episodes->len; i++) {
        const struct memory_episode *episode =
            &g_array_index(memory->episodes, struct memory_episode, i);
        if (episode->latency_ratio < MEMORY_FINDING_RATIO ||
            span_length(episode->whole) < MEMORY_FINDING_NS ||
            !was_affected(analysis, episode->span))
            continue;
        worst = worst ? worst : episode;
        count++;
        length_ns += span_length(episode->span);
        cost_ns += fmax(0, cpu_ns(analysis, episode->span)) * waiting_share *
                   (1 - 1 / episode->latency_ratio);
    }
    if (worst)
        add_memory(analysis, findings, worst, count, length_ns, llround(cost_ns));
    if (memory->why_unexamined) {
        if (analysis_is_live(analysis))
            findings_unexamined(findings, FACT(memory->why_unexamined));
        return;
    }
    findings_examined(findings, "latency");
    if (memory->gap_share > 0)
        findings_unexamined(findings, FACT("latency.partly",
                                           figure_measure("share", UNIT_SHARE, memory->gap_share)));
}

static void find_steal(struct analysis *analysis, struct findings *findings)
{
    const GArray *share = measure_of(analysis, MEASURE_STEAL)->levels;
    if (!isnan(levels_mean(share, analysis->recording->range)))
        findings_examined(findings, "cpu-steal");
    g_autoptr(GArray) all = memory_steal_episodes(analysis);
    g_autoptr(GArray) episodes = spans_new();
    struct span longest = {0};
    double cost_ns = 0;
    for (guint i = 0; i < all->len; i++) {
        struct span span = g_array_index(all, struct span, i);
        if (!was_affected(analysis, span))
            continue;
        g_array_append_val(episodes, span);
        longest = span_length(span) > span_length(longest) ? span : longest;
        cost_ns += memory_stolen_ns(analysis, span);
    }
    if (episodes->len == 0)
        return;
    spans_unite(episodes);
    struct fact *fact =
        FACT("steal", figure_measure("share", UNIT_SHARE, levels_mean_over(share, episodes)),
             figure_total("total_ns", spans_length(episodes)),
             figure_instant("longest_start_ns", longest.start_ns),
             figure_instant("longest_end_ns", longest.end_ns));
    findings_add(findings, &(struct finding){fact, .evidence = EVIDENCE_SAMPLED,
                                             .cost_ns = llround(cost_ns), .worst = longest});
}

void memory_find(struct analysis *analysis, struct findings *findings)
{
    find_slow_memory(analysis, findings);
    find_steal(analysis, findings);
}
