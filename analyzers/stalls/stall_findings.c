// Puts the stalls of single threads into words: see stalls.h.
#include "analyzers/stalls/stalls.h"

#include "analyzers/mmu/curves.h"
#include "analyzers/stalls/freezes.h"
#include "analyzers/thresholds.h"
#include "analyzers/words.h"

// Work that a thread does in place of its own.
static const struct chore {
    enum kind kind;
    bool bursts; // a burst in one thread is a finding even if the share is small
    const char *finding, *noun, *doing, *advice;
    int64_t least_ns;
    double share;
} chores[] = {
    {KIND_ASSIST, true, "assist", "GC assists", "helping the collector to mark",
     "Allocate less there, or give the collector more room.", STALL_FINDING_NS,
     STALL_FINDING_SHARE},
    {KIND_SWEEP, true, "sweep", "sweeping", "sweeping the heap for free space",
     "Allocate less there, or reuse what is allocated.", STALL_FINDING_NS, STALL_FINDING_SHARE},
    {KIND_LOCAL_GC, true, "pause", "threads' own collections",
     "in collections that stop one thread", "Allocate less there, or keep less alive.",
     STALL_FINDING_NS, STALL_FINDING_SHARE},
    {KIND_FAULT, false, "fault", "page faults", "in page faults",
     "Reuse memory, touch it ahead of time, or use huge pages.", COMMON_STALL_FINDING_NS,
     FAULT_FINDING_SHARE},
};

// The commonest stack of the commonest known site, and that site's share; 0 if there is none.
static uint32_t leading_stack(const struct recording *recording, const struct stall_total *total,
                              double *share)
{
    g_autoptr(GArray) sites = tally_sites(total->stacks, recording);
    guint first = sites->len > 0 && g_array_index(sites, struct share, 0).id == 0;
    if (first >= sites->len)
        return 0;
    struct share site = g_array_index(sites, struct share, first);
    *share = (double)site.ns / total->total_ns;
    return tally_stack_of_site(total->stacks, recording, site.id);
}

static int64_t cost_of(const struct stalls *stalls, int64_t thread_ns)
{
    return (int64_t)(thread_ns / stalls->parallelism);
}

static void find_chore(struct analysis *analysis, struct findings *findings,
                       const struct chore *chore)
{
    const struct recording *recording = analysis->recording;
    const struct timeline *timeline = timeline_of(analysis);
    const struct stalls *stalls = stalls_of(analysis);
    const struct stall_total *total = &stalls->of[chore->kind];
    bool has_long_stretch =
        span_length(total->longest) >=
        timeline_surely_ns(timeline, timeline->known[chore->kind].sampled, STALL_UNBROKEN_NS);
    bool unbroken = chore->bursts && has_long_stretch;
    if (total->total_ns < chore->least_ns && !unbroken)
        return;
    // A log of stalls says nothing of the time between them.
    int64_t wanting_ns = timeline->period_ns || timeline->known[KIND_WORKING].covered->len
                             ? stalls->wanting_ns
                             : span_length(timeline->span);
    double share = (double)total->total_ns / MAX(wanting_ns, total->total_ns);
    int64_t window_ns = MAX(STALL_BURST_WINDOW_NS, timeline->period_ns * SAMPLED_WINDOW_PERIODS);
    struct window burst = curve_worst_burst(timeline, chore->kind, window_ns);
    if (share < chore->share && !unbroken &&
        !(chore->bursts && 1 - burst.utilization >= STALL_BURST_SHARE))
        return;

    g_autoptr(GString) detail = g_string_new(NULL);
    if (span_length(burst.span) > 0)
        g_string_append_printf(detail, "At worst it took %s of one thread's %.0f ms, at %s. ",
                               words_percent(1 - burst.utilization).text,
                               (double)window_ns / NS_PER_MS,
                               words_instant(burst.span.start_ns, recording->header.start_ns).text);
    if (has_long_stretch)
        g_string_append_printf(detail, "The longest stretch was %s. ",
                               words_duration(span_length(total->longest)).text);
    double site_share = 0;
    uint32_t stack_id = leading_stack(recording, total, &site_share);
    if (stack_id)
        g_string_append_printf(detail, "%s of it was for %s.", words_percent(site_share).text,
                               recording->symbols[stack_site(recording, stack_id)].name);
    g_strchomp(detail->str);
    findings_add(
        findings,
        &(struct finding){chore->finding, cost_of(stalls, total->total_ns),
                          findings_text(findings,
                                        "Threads spent %s %s, outside any pause: %s of their time.",
                                        words_duration(total->total_ns).text, chore->doing,
                                        words_percent(share).text),
                          *detail->str ? findings_text(findings, "%s", detail->str) : NULL,
                          findings_advice(analysis, kind_names[chore->kind], chore->advice),
                          span_length(burst.span) ? burst.span : total->longest, stack_id});
}

static const char *say_longest(struct analysis *analysis, struct findings *findings,
                               const struct stall_total *total, const char *rest)
{
    if (span_length(total->longest) == 0)
        return rest;
    return findings_text(
        findings, "The longest wait was %s, at %s. %s",
        words_duration(span_length(total->longest)).text,
        words_instant(total->longest.start_ns, analysis->recording->header.start_ns).text, rest);
}

static const char *say_quota(const struct analysis *analysis, struct findings *findings)
{
    struct rows throttles = analysis->index->processes[analysis->process_id].throttles;
    for (size_t i = throttles.count; i-- > 0;) {
        const struct throttle *row = &analysis->recording->throttles[throttles.at[i]];
        if (row->quota_ns > 0 && row->period_ns > 0)
            return findings_text(findings, "Its cgroup may use %s of CPU time in every %s.",
                                 words_duration(row->quota_ns).text,
                                 words_duration(row->period_ns).text);
    }
    return "Its cgroup used up its CPU time.";
}

static void find_throttle(struct analysis *analysis, struct findings *findings)
{
    const struct stalls *stalls = stalls_of(analysis);
    const struct stall_total *total = &stalls->of[KIND_THROTTLE];
    double share = (double)total->total_ns / MAX(stalls->wanting_ns, total->total_ns + 1);
    bool burst = span_length(total->longest) >= STALL_BURST_SHARE * STALL_BURST_WINDOW_NS;
    if (total->total_ns < STALL_FINDING_NS || (share < STALL_FINDING_SHARE && !burst))
        return;
    const char *headline = findings_text(
        findings, "A CPU quota throttled threads for %s: %s of the time that they wanted to run.",
        words_duration(total->total_ns).text, words_percent(share).text);
    findings_add(findings,
                 &(struct finding){
                     "throttle", cost_of(stalls, total->total_ns), headline,
                     say_longest(analysis, findings, total, say_quota(analysis, findings)),
                     findings_advice(analysis, "throttle",
                                     "Raise the quota, or run fewer threads at once so that it "
                                     "lasts through each period."),
                     total->longest});
}

static void find_runqueue(struct analysis *analysis, struct findings *findings)
{
    const struct stalls *stalls = stalls_of(analysis);
    const struct stall_total *total = &stalls->of[KIND_RUNQUEUE];
    double share = (double)stalls->felt_ns / (stalls->felt_ns + stalls->running_ns + 1);
    g_autoptr(GArray) polled = row_index_covered(analysis->index, analysis->process_id,
                                                 SOURCE_THREAD_TIMES, EVIDENCE_LOWER_BOUND, NULL);
    int64_t watched_ns = MAX(spans_length(timeline_of(analysis)->known[KIND_RUNQUEUE].covered),
                             spans_length(polled));
    if (stalls->denied_ns < COMMON_STALL_FINDING_NS ||
        stalls->felt_ns < MAX(STALL_FINDING_NS, RUNQUEUE_WALL_SHARE * watched_ns) ||
        share < RUNQUEUE_FINDING_SHARE)
        return;
    const char *headline = findings_text(
        findings,
        "Threads waited %s for a CPU, and the program missed %s of the CPU time that it "
        "could have used.",
        words_duration(total->total_ns).text, words_percent(share).text);
    const char *scope = stalls->of[KIND_THROTTLE].examined
                            ? "They were ready to run, and other tasks had the CPUs."
                            : "Either other tasks had the CPUs, or a CPU quota held them back.";
    if (stalls->asleep_ns > total->total_ns)
        scope = findings_text(findings, "%s They also slept for %s, which may hide blocking.",
                              scope, words_duration(stalls->asleep_ns).text);
    findings_add(
        findings,
        &(struct finding){"runqueue", cost_of(stalls, stalls->felt_ns), headline,
                          say_longest(analysis, findings, total, scope),
                          findings_advice(analysis, "runqueue",
                                          "See what else runs on these CPUs, and move it or lower "
                                          "its priority."),
                          total->longest});
}

static void say_what_was_examined(struct analysis *analysis, struct findings *findings)
{
    const struct stall_total *of = stalls_of(analysis)->of;
    bool live = analysis_is_live(analysis);
    static const char absent[] = "The input does not show them. Record the program to see them.";
    for (size_t i = 0; i < G_N_ELEMENTS(chores); i++)
        if (of[chores[i].kind].examined)
            findings_examined(findings, chores[i].noun);
    if (!of[KIND_FAULT].examined)
        findings_unexamined(
            findings, "page faults",
            live ? "They are timed by samples in the kernel, which were not taken. Record as root."
                 : absent);
    if (of[KIND_RUNQUEUE].examined)
        findings_examined(findings, "waits for a CPU");
    else
        findings_unexamined(findings, "waits for a CPU",
                            live ? "No context switches were recorded." : absent);
    if (of[KIND_THROTTLE].examined)
        findings_examined(findings, "CPU quotas");
    else
        findings_unexamined(findings, "CPU quotas",
                            live ? "The cgroup's statistics were not read." : absent);
    if (stalls_of(analysis)->asleep_ns > 0)
        findings_unexamined(findings, "blocking",
                            "A sleep on a disk, a pipe, a peer or another process counts as idle. "
                            "--only waits shows where threads slept.");
}

void stalls_find(struct analysis *analysis, struct findings *findings)
{
    say_what_was_examined(analysis, findings);
    // Probed collections of one thread are pauses, and are reported as such.
    bool are_pauses = analysis_has(analysis, SOURCE_THREAD_PAUSES);
    for (size_t i = 0; i < G_N_ELEMENTS(chores); i++)
        if (chores[i].kind != KIND_LOCAL_GC || !are_pauses)
            find_chore(analysis, findings, &chores[i]);
    freezes_find(analysis, findings);
    find_throttle(analysis, findings);
    find_runqueue(analysis, findings);
}
