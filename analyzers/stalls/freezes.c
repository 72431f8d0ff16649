#include "analyzers/stalls/freezes.h"

#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/timeline.h"
#include "analyzers/words.h"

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

// "The process was", or "1 of 4 threads was", by the threads that lived in the middle of `freeze`.
static const char *say_who(struct analysis *analysis, struct findings *findings, struct span freeze)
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
    if (frozen >= living)
        return "The process was";
    return findings_text(findings, "%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " threads %s",
                         frozen, living, frozen == 1 ? "was" : "were");
}

static void say_what_was_examined(struct analysis *analysis, struct findings *findings)
{
    const GArray *watched = timeline_of(analysis)->known[KIND_FROZEN].covered;
    if (!analysis_has(analysis, SOURCE_FREEZES)) {
        if (analysis_is_live(analysis) && !watched->len)
            findings_unexamined(
                findings, "freezes",
                "The recording does not tell a stopped thread from a sleeping one.");
        return;
    }
    findings_examined(findings, "freezes");
    g_autoptr(GArray) sampled = row_index_covered(analysis->index, analysis->process_id,
                                                  SOURCE_SAMPLES, EVIDENCE_LOWER_BOUND, NULL);
    g_autoptr(GArray) missed = spans_subtract(sampled, watched);
    if (spans_length(missed) >= PAUSE_FINDING_NS)
        findings_unexamined(
            findings,
            findings_text(findings, "freezes in %s", words_duration(spans_length(missed)).text),
            "The recorder did not run then. It may have been frozen together with the program.");
    if (timeline_of(analysis)->known[KIND_FROZEN].evidence == EVIDENCE_LOWER_BOUND)
        findings_unexamined(findings, "the cgroup freezer",
                            "The program's cgroup was not in view.");
}

void freezes_find(struct analysis *analysis, struct findings *findings)
{
    say_what_was_examined(analysis, findings);
    const struct timeline *timeline = timeline_of(analysis);
    g_autoptr(GArray) freezes = frozen_spans(timeline);
    struct span longest = {0};
    for (guint i = 0; i < freezes->len; i++)
        if (span_length(g_array_index(freezes, struct span, i)) > span_length(longest))
            longest = g_array_index(freezes, struct span, i);
    int64_t total_ns = spans_length(freezes);
    double share = (double)total_ns /
                   MAX(spans_length(timeline->known[KIND_FROZEN].covered), MAX(total_ns, 1));
    if (span_length(longest) < PAUSE_FINDING_NS &&
        (total_ns < PAUSE_FINDING_NS || share < PAUSE_FINDING_SHARE))
        return;

    const char *headline = findings_text(findings, "%s frozen from outside for %s: %s of the time.",
                                         say_who(analysis, findings, longest),
                                         words_duration(total_ns).text, words_percent(share).text);
    struct words began = words_instant(longest.start_ns, analysis->recording->header.start_ns);
    const char *detail =
        freezes->len == 1
            ? findings_text(findings, "The freeze is seen from %s on.", began.text)
            : findings_text(findings, "The longest of %u freezes took %s, at %s.", freezes->len,
                            words_duration(span_length(longest)).text, began.text);
    findings_add(findings,
                 &(struct finding){"frozen", total_ns, headline, detail,
                                   "See what stops it: job control, a debugger or a profiler that "
                                   "attaches, a CPU limiter, or a container's pause or checkpoint.",
                                   longest});
}
