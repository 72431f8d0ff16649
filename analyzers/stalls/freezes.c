#include "analyzers/stalls/freezes.h"

#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/timeline.h"

// The set of spans in which any thread was frozen.
static GArray *frozen_spans(const struct timeline *timeline)
{
    GArray *spans = spans_new();
    for (size_t i = 0; i < timeline->lane_count; i++) {
        const struct lane *lane = &timeline->lanes[i];
        for (guint j = 0; lane->kinds & KIND_BIT(KIND_FROZEN) && j < lane->segments->len; j++) {
            const struct segment *segment = &g_array_index(lane->segments, struct segment, j);
            if (segment->kind == KIND_FROZEN)
                g_array_append_vals(spans, &(struct span){segment->start_ns, segment->end_ns}, 1);
        }
    }
    spans_unite(spans);
    return spans;
}

struct headcount {
    int64_t living, frozen;
};

// The threads in the middle of `freeze`.
static struct headcount count_threads(struct analysis *analysis, struct span freeze)
{
    const struct timeline *timeline = timeline_of(analysis);
    int64_t middle_ns = freeze.start_ns + span_length(freeze) / 2, living = 0, frozen = 0;
    for (size_t i = 0; i < timeline->lane_count; i++) {
        const struct lane *lane = &timeline->lanes[i];
        const struct thread *thread = &analysis->recording->threads[lane->thread_id];
        living +=
            thread->start_ns <= middle_ns && (thread->end_ns == NONE || middle_ns < thread->end_ns);
        frozen += ranges_contain(lane->segments, middle_ns) &&
                  g_array_index(lane->segments, struct segment, lane_seek(lane, middle_ns)).kind ==
                      KIND_FROZEN;
    }
    return (struct headcount){living, frozen};
}

GArray *freezes_of_all_threads(struct analysis *process, int64_t least_ns)
{
    g_autoptr(GArray) any = frozen_spans(timeline_of(process));
    GArray *whole = spans_new();
    for (guint i = 0; i < any->len; i++) {
        struct span freeze = g_array_index(any, struct span, i);
        if (span_length(freeze) < least_ns)
            continue;
        struct headcount threads = count_threads(process, freeze);
        if (threads.frozen >= threads.living)
            g_array_append_val(whole, freeze);
    }
    return whole;
}

static void say_what_was_examined(struct analysis *analysis, struct findings *findings)
{
    const GArray *watched = timeline_of(analysis)->known[KIND_FROZEN].covered;
    if (!analysis_has(analysis, SOURCE_FREEZES)) {
        if (analysis_is_live(analysis) && !watched->len)
            findings_unexamined(findings, FACT("freezes.no-source"));
        return;
    }
    findings_examined(findings, "freezes");
    g_autoptr(GArray) sampled = row_index_covered(analysis->index, analysis->process_id,
                                                  SOURCE_SAMPLES, EVIDENCE_LOWER_BOUND, NULL);
    g_autoptr(GArray) missed = spans_subtract(sampled, watched);
    if (spans_length(missed) >= PAUSE_FINDING_NS)
        findings_unexamined(findings,
                            FACT("freezes.gap", figure_total("total_ns", spans_length(missed))));
    if (timeline_of(analysis)->known[KIND_FROZEN].evidence == EVIDENCE_LOWER_BOUND)
        findings_unexamined(findings, FACT("freezes.no-cgroup"));
}

void freezes_find(struct analysis *analysis, struct findings *findings)
{
    say_what_was_examined(analysis, findings);
    const struct timeline *timeline = timeline_of(analysis);
    g_autoptr(GArray) freezes = frozen_spans(timeline);
    struct span longest = ranges_longest(freezes);
    int64_t total_ns = spans_length(freezes);
    const struct knowledge *known = &timeline->known[KIND_FROZEN];
    int64_t watched_ns = MAX(spans_length(known->covered), MAX(total_ns, 1));
    if (span_length(longest) < PAUSE_FINDING_NS &&
        (total_ns < PAUSE_FINDING_NS || total_ns < PAUSE_FINDING_SHARE * watched_ns))
        return;

    struct headcount threads = count_threads(analysis, longest);
    struct fact *fact = FACT(
        "frozen", figure_count("count", freezes->len), figure_total("total_ns", total_ns),
        figure_share("share", total_ns, watched_ns),
        figure_duration("longest_ns", span_length(longest)),
        figure_instant("longest_start_ns", longest.start_ns),
        figure_integer("threads", threads.living), figure_integer("frozen_threads", threads.frozen),
        figure_flag("all_threads", threads.frozen >= threads.living));
    findings_add(findings, &(struct finding){fact, .evidence = known->evidence, .cost_ns = total_ns,
                                             .worst = longest});
}
