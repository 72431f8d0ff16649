// The findings `memory` and `steal`.
#include "analyzers/memory/memory.h"
#include "analyzers/series/cpu_samples.h"
#include "analyzers/series/growth.h"
#include "analyzers/thresholds.h"

#include <math.h>

static const struct {
    const char *cause, *advice;
} verdicts[VERDICT_COUNT] = {
    [VERDICT_SLOW] = {""},
    [VERDICT_SELF] = {", through the program's own traffic",
                      "Move less data: copy and allocate less, or keep the working set in cache."},
    [VERDICT_NEIGHBOUR] = {", through traffic that was not the program's",
                           "Move the program or its neighbour to another socket or host."},
    [VERDICT_BOTH] = {", through the program's traffic and others' together",
                      "Move less data, or share the socket with less."},
};

// The program's CPU time in a span; NAN if unknown.
static double cpu_ns(struct analysis *analysis, struct span span)
{
    return levels_mean(measure_of(analysis, MEASURE_CPU)->levels, span) * (double)span_length(span);
}

static bool was_affected(struct analysis *analysis, struct span span)
{
    return !(cpu_ns(analysis, span) < AFFECTED_CPUS * (double)span_length(span));
}

static struct words instant(const struct analysis *analysis, int64_t time_ns)
{
    return words_instant(time_ns, analysis->recording->header.start_ns);
}

// Names the code that used the bandwidth, or else that whose share of CPU time grew. Returns its
// stack if the program is to blame, and else 0.
static uint32_t describe_code(struct analysis *analysis, const struct memory_episode *episode,
                              GString *text)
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
            return 0;
        factor = (double)tally_total(after) / (double)tally_total(before);
    }
    g_autoptr(Growth) growth = growth_new(analysis->recording, before, factor, after);
    const struct call *first = (const struct call *)growth->calls->data;
    if (growth->calls->len == 0 || first->ns < tally_total(after) / 10)
        return 0;
    g_string_append(text, before ? " CPU time shifted to " : " The program's traffic came from ");
    growth_describe(analysis->recording, growth, tally_total(after), text);
    g_string_append_c(text, '.');
    return ours ? first->stack_id : 0;
}

static void add_memory(struct analysis *analysis, struct findings *findings,
                       const struct memory_episode *worst, int64_t count, int64_t length_ns,
                       int64_t cost_ns)
{
    g_autoptr(GString) detail = g_string_new(worst->evidence);
    g_autoptr(GArray) moves = g_array_new(false, false, sizeof(struct move));
    for (guint i = 0; i < worst->moves->len; i++) {
        const struct move *move = &g_array_index(worst->moves, struct move, i);
        // The evidence has told of latency and traffic.
        if (move->measure->unit != UNIT_NS && move->measure->unit != UNIT_BYTES_PER_S)
            g_array_append_vals(moves, move, 1);
    }
    if (moves->len > 0) {
        g_string_append(detail, " Meanwhile: ");
        moves_describe(moves, detail);
        g_string_append_c(detail, '.');
    }
    uint32_t stack_id = describe_code(analysis, worst, detail);
    for (guint i = 0; i < worst->hints->len; i++)
        g_string_append_printf(detail, "%s %s",
                               i ? "" : "\nHints, not proof:", (char *)worst->hints->pdata[i]);
    const char *advice = verdicts[worst->verdict].advice;
    findings_add(
        findings,
        &(struct finding){
            .kind = "memory",
            .cost_ns = cost_ns,
            .headline = findings_text(
                findings,
                "Memory was slow in %" G_GINT64_FORMAT
                " episode%s, for %s in all (worst %.1f times its calm latency, from %s to %s%s).",
                count, words_plural(count), words_duration(length_ns).text, worst->latency_ratio,
                instant(analysis, worst->span.start_ns).text,
                instant(analysis, worst->span.end_ns).text, verdicts[worst->verdict].cause),
            .detail = findings_text(findings, "%s", detail->str),
            .advice = findings_text(findings, "%s%s%s", advice ? advice : "",
                                    advice && worst->settle ? " " : "",
                                    worst->settle ? worst->settle : ""),
            .worst = worst->span,
            .stack_id = stack_id});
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
    if (!memory->why_unknown)
        findings_examined(findings, "memory latency");
    else if (analysis_is_live(analysis))
        findings_unexamined(findings, "memory latency", memory->why_unknown);
}

static void find_steal(struct analysis *analysis, struct findings *findings)
{
    const GArray *share = measure_of(analysis, MEASURE_STEAL)->levels;
    if (!isnan(levels_mean(share, analysis->recording->range)))
        findings_examined(findings, "CPU steal");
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
    findings_add(
        findings,
        &(struct finding){
            .kind = "steal",
            .cost_ns = llround(cost_ns),
            .headline = findings_text(findings,
                                      "The hypervisor stole %s of the CPU time that this machine "
                                      "wanted, for %s in all (longest from %s to %s).",
                                      words_percent(levels_mean_over(share, episodes)).text,
                                      words_duration(spans_length(episodes)).text,
                                      instant(analysis, longest.start_ns).text,
                                      instant(analysis, longest.end_ns).text),
            .detail = "Its virtual CPUs were ready to run, and the host ran something else.",
            .advice = "Check for spent CPU credits, or move to another host or to dedicated cores.",
            .worst = longest});
}

void memory_find(struct analysis *analysis, struct findings *findings)
{
    find_slow_memory(analysis, findings);
    find_steal(analysis, findings);
}
