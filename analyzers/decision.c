#include "analyzers/decision.h"

#include "analyzers/convoys/convoys.h"
#include "analyzers/memory/memory.h"
#include "analyzers/ranges.h"
#include "analyzers/stalls/freezes.h"
#include "analyzers/thresholds.h"

#include <math.h>

static struct decision undecided(struct fact *reason)
{
    return (struct decision){OUTCOME_UNDECIDED, reason};
}

// That something clear must still count as unknown, for the reason `code`.
static struct decision doubted(struct decision clear, const char *code, double share)
{
    return undecided(FACT(code, figure_facts("seen", facts_of_one(clear.reason)),
                          figure_measure("examined_share", UNIT_SHARE, share)));
}

static struct decision measured(const struct condition *condition, double value, double limit,
                                struct span where, struct fact *reason)
{
    if (value > limit || (condition->or_equal && value == limit))
        return (struct decision){OUTCOME_HOLDS, reason, where, value - limit};
    return (struct decision){OUTCOME_CLEAR, reason, .excess = value - limit};
}

// That something was not seen means little if the source was off for much of the time, or is known
// to miss some. What was seen stands either way.
static struct decision if_well_covered(struct decision decision, struct analysis *analysis,
                                       const struct knowledge *known)
{
    if (decision.outcome != OUTCOME_CLEAR)
        return decision;
    double share =
        (double)spans_length(known->covered) / MAX(span_length(timeline_of(analysis)->span), 1);
    if (share < CONDITION_COVERED_SHARE)
        return doubted(decision, "condition.partly", share);
    if (known->evidence == EVIDENCE_LOWER_BOUND)
        return doubted(decision, "condition.lower-bound", share);
    return decision;
}

static struct decision decide_pause(const struct condition *condition, struct analysis *analysis)
{
    const struct timeline *timeline = timeline_of(analysis);
    struct span longest = ranges_longest(timeline->stops);
    if (!timeline_knows_pauses(timeline))
        return undecided(FACT("condition.pause.no-source"));
    if (timeline->pauses.sampled && condition->duration_ns < 2 * timeline->period_ns &&
        span_length(longest) < 2 * timeline->period_ns)
        return undecided(FACT("condition.pause.coarse"));
    struct decision decision = {OUTCOME_CLEAR, .excess = (double)-condition->duration_ns};
    if (span_length(longest) == 0)
        decision.reason = FACT("condition.pause.none");
    else
        decision =
            measured(condition, span_length(longest), condition->duration_ns, longest,
                     FACT("condition.pause", figure_duration("longest_ns", span_length(longest)),
                          figure_instant("start_ns", longest.start_ns)));
    return if_well_covered(decision, analysis, &timeline->pauses);
}

struct decision decision_for_spike(const struct condition *condition, struct span span,
                                   const struct spike *spike)
{
    struct decision decision =
        measured(condition, span_length(span), condition->duration_ns, span,
                 FACT("condition.spike", figure_duration("longest_ns", span_length(span)),
                      figure_instant("start_ns", span.start_ns),
                      figure_facts("cause", facts_of_one(spike ? fact_ref(spike->cause) : NULL))));
    decision.process_id = spike ? spike->process_id : 0;
    return decision;
}

struct span decision_longest_standstill(struct analysis *subject)
{
    g_autoptr(GArray) spans = spans_new();
    for (guint i = 0; i < subject->processes->len; i++) {
        g_autoptr(GArray) freezes = freezes_of_all_threads(analysis_process(subject, i), 1);
        const GArray *stopped = timeline_of(analysis_process(subject, i))->stopped;
        g_array_append_vals(spans, freezes->data, freezes->len);
        g_array_append_vals(spans, stopped->data, stopped->len);
    }
    return ranges_longest(spans);
}

static struct decision decide_spike(const struct condition *condition, struct analysis *subject)
{
    const struct spikes *spikes = spikes_of(subject);
    g_autoptr(GPtrArray) longest = spikes_longest(subject, 1);
    const struct spike *spike = longest->len ? longest->pdata[0] : NULL;
    struct span span = decision_longest_standstill(subject);
    spike = spike && span_length(spike_span(spike)) >= span_length(span) ? spike : NULL;
    span = spike ? spike_span(spike) : span;
    struct decision decision = span_length(span) > 0
                                   ? decision_for_spike(condition, span, spike)
                                   : (struct decision){OUTCOME_CLEAR, FACT("condition.spike.none")};
    if (decision.outcome == OUTCOME_HOLDS || spikes->covered->len > 0)
        return if_well_covered(decision, subject,
                               &(struct knowledge){spikes->covered, spikes->evidence});
    decision_clear(&decision);
    return undecided(FACT("condition.spike.no-source"));
}

static struct decision decide_mmu(const struct condition *condition, struct analysis *analysis)
{
    const struct fact_figure name = figure_text("curve", curve_names[condition->curve]);
    const struct curve *curve = curve_of(analysis, condition->curve);
    if (!curve)
        return undecided(FACT("condition.mmu.no-curve", name));
    struct mmu mmu = curve_measure(curve, SPAN_ALL, condition->duration_ns).mmu;
    if (mmu.worst_count == 0 && condition->duration_ns < curve->shortest_ns)
        return undecided(FACT("condition.mmu.coarse", name,
                              figure_duration("shortest_ns", MAX(curve->shortest_ns,
                                                                 timeline_of(analysis)->period_ns *
                                                                     SAMPLED_WINDOW_PERIODS))));
    if (mmu.worst_count == 0)
        return undecided(FACT("condition.mmu.broken", name));
    struct window worst = mmu.worst[0];
    struct fact *reason =
        FACT("condition.mmu", name, figure_duration("window_ns", span_length(worst.span)),
             figure_number("utilization", round(1000 * worst.utilization) / 1000),
             figure_instant("start_ns", worst.span.start_ns));
    return if_well_covered(
        measured(condition, condition->share, worst.utilization, worst.span, reason), analysis,
        &curve->known);
}

// The waste of all the convoys among the processes of `lead`, in their CPU time. Waiters that sleep
// use no CPU, so their waiting counts as CPU time that they would have used.
static struct decision weigh_convoy(const struct condition *condition, struct analysis *analysis,
                                    const struct convoy *lead)
{
    int64_t wasted_ns = 0, least_ns = 0, whole_ns = 0;
    for (guint i = 0; i < lead->process_ids->len; i++)
        whole_ns +=
            analysis_find(analysis->all, g_array_index(lead->process_ids, uint32_t, i))->cpu_ns;
    const GArray *convoys = convoys_of(analysis);
    for (guint i = 0; i < convoys->len; i++) {
        const struct convoy *convoy = &g_array_index(convoys, struct convoy, i);
        if (convoy != lead && !ids_contain(lead->process_ids, convoy->process_id))
            continue;
        wasted_ns += convoy->wasted_ns;
        least_ns += convoy->least_wasted_ns;
        whole_ns += convoy->kind == LOCK_FUTEX ? convoy->wasted_ns : 0;
    }
    whole_ns = MAX(MAX(whole_ns, wasted_ns), 1);
    struct decision decision = measured(
        condition, (double)wasted_ns / whole_ns, condition->share, ranges_longest(lead->episodes),
        FACT("condition.convoy", figure_total("wasted_ns", wasted_ns),
             figure_share("share", wasted_ns, whole_ns),
             figure_count("processes", lead->process_ids->len)));
    if (decision.outcome == OUTCOME_HOLDS && least_ns < wasted_ns &&
        (double)least_ns / whole_ns <= condition->share)
        decision = doubted(decision, "condition.convoy.yields", 1);
    decision.process_id = lead->process_ids->len == 1 ? lead->process_id : 0;
    return decision;
}

// Keeps `other` if it `wins`, and frees the loser.
static void choose(struct decision *decision, struct decision other, bool wins)
{
    decision_clear(wins ? decision : &other);
    if (wins)
        *decision = other;
}

// A lesser process, such as a script that the service runs now and then, does not count.
static bool any_that_counts(const struct analysis *analysis,
                            bool (*is_so)(const struct analysis *process))
{
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    g_ptr_array_extend(processes, analysis->processes, NULL, NULL);
    speakers_sort(processes);
    struct speakers speakers = {processes->pdata[0]};
    for (guint i = 0; i < processes->len; i++)
        if (is_so(processes->pdata[i]) &&
            (i == 0 || !speakers_cover(&speakers, processes->pdata[i])))
            return true;
    return false;
}

static struct decision decide_convoy(const struct condition *condition, struct analysis *analysis)
{
    if (!analysis_has(analysis, SOURCE_LOCKS) && !analysis_has(analysis, SOURCE_SAMPLES))
        return undecided(FACT("condition.convoy.no-source"));
    struct decision decision = {OUTCOME_CLEAR, FACT("condition.convoy.none")};
    const GArray *convoys = convoys_of(analysis);
    for (guint i = 0; i < convoys->len; i++) {
        struct decision other =
            weigh_convoy(condition, analysis, &g_array_index(convoys, struct convoy, i));
        choose(&decision, other, i == 0 || other.excess > decision.excess);
    }

    g_autoptr(GArray) both = convoys_covered(analysis);
    if (decision.outcome == OUTCOME_CLEAR &&
        (both->len == 0 || any_that_counts(analysis, convoys_lack_callers)))
        return doubted(decision, "condition.convoy.some-locks", 0);
    if (decision.outcome == OUTCOME_CLEAR && any_that_counts(analysis, convoys_hidden_by_runtime))
        return doubted(decision, "condition.convoy.runtime", 0);
    return if_well_covered(decision, analysis, &(struct knowledge){both, EVIDENCE_SAMPLED});
}

static struct decision decide_memory(struct analysis *analysis)
{
    const struct memory *memory = memory_of(analysis);
    if (memory->episodes->len > 0) {
        struct span worst = g_array_index(memory->episodes, struct memory_episode, 0).span;
        return (struct decision){OUTCOME_HOLDS,
                                 FACT("condition.memory",
                                      figure_duration("length_ns", span_length(worst)),
                                      figure_instant("start_ns", worst.start_ns)),
                                 worst};
    }
    // A condition has its own rule for gaps.
    if (memory->why_unexamined)
        return undecided(FACT(memory->why_unexamined));

    g_autoptr(GArray) whole = g_array_append_vals(spans_new(), &timeline_of(analysis)->span, 1);
    g_autoptr(GArray) calm = spans_intersect(memory->calm, whole);
    return if_well_covered((struct decision){OUTCOME_CLEAR, FACT("condition.memory.calm")},
                           analysis, &(struct knowledge){calm, EVIDENCE_SAMPLED});
}

// Those to ask about pauses or a curve, in order.
static GPtrArray *subjects_of(struct analysis *subject, const struct condition *condition)
{
    if (condition->of == CONDITION_PAUSE)
        return service_pausers(subject);
    g_autoptr(GPtrArray) all = curve_subjects(subject, condition->curve);
    GPtrArray *subjects = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        struct analysis *analysis = all->pdata[i];
        bool is_unwatched = analysis->recording->processes[analysis->process_id].runtime &&
                            !timeline_knows_pauses(timeline_of(analysis));
        if (is_unwatched || curve_of(analysis, condition->curve))
            g_ptr_array_add(subjects, analysis);
    }
    if (subjects->len == 0)
        g_ptr_array_add(subjects, analysis_find(subject, subject->process_id));
    speakers_sort(subjects);
    return subjects;
}

static struct decision decide_each(const struct condition *condition, struct analysis *subject)
{
    g_autoptr(GPtrArray) subjects = subjects_of(subject, condition);
    struct decision decision = {0};
    struct speakers speakers = {subjects->pdata[0]};
    for (guint i = 0; i < subjects->len; i++) {
        struct analysis *analysis = subjects->pdata[i];
        struct decision other =
            (condition->of == CONDITION_PAUSE ? decide_pause : decide_mmu)(condition, analysis);
        other.process_id = condition->curve == CURVE_SERVICE ? 0 : analysis->process_id;
        bool wins = other.outcome == OUTCOME_HOLDS && decision.outcome != OUTCOME_HOLDS;
        if (other.outcome == decision.outcome)
            wins = other.outcome != OUTCOME_UNDECIDED && other.excess > decision.excess;
        else if (other.outcome == OUTCOME_UNDECIDED)
            wins = decision.outcome == OUTCOME_CLEAR && !speakers_cover(&speakers, analysis);
        choose(&decision, other, wins || i == 0);
    }
    return decision;
}

struct decision decision_for(struct service *service, const struct condition *condition)
{
    struct analysis *subject = service->subject;
    if (!subject->process_id)
        return undecided(FACT("condition.no-process"));
    struct decision decision = condition->of == CONDITION_MEMORY  ? decide_memory(subject)
                               : condition->of == CONDITION_SPIKE ? decide_spike(condition, subject)
                               : condition->of == CONDITION_CONVOY
                                   ? decide_convoy(condition, subject)
                                   : decide_each(condition, subject);
    decision.process_id = subject->parts ? decision.process_id : 0;
    return decision;
}

void decision_clear(struct decision *decision)
{
    g_clear_pointer(&decision->reason, fact_unref);
}
