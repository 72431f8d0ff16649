// The findings on the stalls of single threads: see stalls.h.
#include "analyzers/stalls/stalls.h"

#include "analyzers/mmu/curves.h"
#include "analyzers/service.h"
#include "analyzers/thresholds.h"

#include <math.h>

// Another program is named if it had the CPU in this share of the waits that count.
#define RIVAL_SHARE 0.25

// Work that a thread does in place of its own.
static const struct chore {
    enum kind kind;
    bool bursts;                    // a burst in one thread is a finding even if the share is small
    const char *finding, *examined; // codes
    int64_t least_ns;
    double share;
} chores[] = {
    {KIND_ASSIST, true, "assist", "assists", STALL_FINDING_NS, STALL_FINDING_SHARE},
    {KIND_SWEEP, true, "sweep", "sweeping", STALL_FINDING_NS, STALL_FINDING_SHARE},
    {KIND_LOCAL_GC, true, "pause.local-gc", "local-gc", STALL_FINDING_NS, STALL_FINDING_SHARE},
    {KIND_FAULT, false, "fault", "faults", COMMON_STALL_FINDING_NS, FAULT_FINDING_SHARE},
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

// Adds a finding about the processes that had a real part in `total`. It is that of the pool's main
// process if that is among them, and else of the one that had most.
static void add_for(struct findings *findings, const struct analysis *analysis,
                    const struct stall_total *total, struct finding finding)
{
    g_autoptr(GArray) shares = tally_shares(total->processes);
    const struct share *all = (const struct share *)shares->data;
    for (guint i = 0; i < shares->len && all[i].ns >= PEER_SHARE * all[0].ns; i++) {
        if (i == 0)
            finding.process_ids = g_array_new(false, false, sizeof(uint32_t));
        if (i == 0 || all[i].id == analysis->process_id)
            finding.process_id = all[i].id;
        g_array_append_val(finding.process_ids, all[i].id);
    }
    finding.evidence = total->evidence;
    findings_add(findings, &finding);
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
    wanting_ns = MAX(wanting_ns, total->total_ns);
    double share = (double)total->total_ns / wanting_ns;
    int64_t window_ns = MAX(STALL_BURST_WINDOW_NS, timeline->period_ns * SAMPLED_WINDOW_PERIODS);
    struct window burst = curve_worst_burst(timeline, chore->kind, window_ns);
    if (share < chore->share && !unbroken &&
        !(chore->bursts && 1 - burst.utilization >= STALL_BURST_SHARE))
        return;

    double site_share = NAN;
    uint32_t stack_id = leading_stack(recording, total, &site_share);
    bool has_burst = span_length(burst.span) > 0;
    struct fact *fact =
        FACT(chore->finding, figure_total("total_ns", total->total_ns),
             figure_share("share", total->total_ns, wanting_ns),
             figure_measure("burst_share", UNIT_SHARE, has_burst ? 1 - burst.utilization : NAN),
             figure_duration("window_ns", window_ns),
             figure_instant("burst_start_ns", has_burst ? burst.span.start_ns : NONE),
             figure_duration("longest_ns", has_long_stretch ? span_length(total->longest) : NONE),
             figure_text("site", stack_id ? recording->symbols[stack_site(recording, stack_id)].name
                                          : NULL),
             figure_share("site_share", site_share * total->total_ns, total->total_ns));
    add_for(findings, analysis, total,
            (struct finding){fact, .cost_ns = cost_of(stalls, total->total_ns),
                             .worst = has_burst ? burst.span : total->longest,
                             .stack_id = stack_id});
}

// The figures `longest_ns` and `longest_start_ns`, which the kernel's totals alone do not give.
#define LONGEST(span)                                                                              \
    figure_duration("longest_ns", span_length(span) ? span_length(span) : NONE),                   \
        figure_instant("longest_start_ns", span_length(span) ? (span).start_ns : NONE)

// The last row that tells the quota; else one whose quota and period are NONE.
static struct throttle last_quota(const struct analysis *analysis)
{
    for (size_t i = analysis->recording->throttle_count; i-- > 0;) {
        const struct throttle *row = &analysis->recording->throttles[i];
        if (row->quota_ns > 0 && row->period_ns > 0 && analysis_find(analysis, row->process_id))
            return *row;
    }
    return (struct throttle){.quota_ns = NONE, .period_ns = NONE};
}

static void find_throttle(struct analysis *analysis, struct findings *findings)
{
    const struct stalls *stalls = stalls_of(analysis);
    const struct stall_total *total = &stalls->of[KIND_THROTTLE];
    int64_t wanting_ns = MAX(stalls->wanting_ns, total->total_ns + 1);
    double share = (double)total->total_ns / wanting_ns;
    bool burst = span_length(total->longest) >= STALL_BURST_SHARE * STALL_BURST_WINDOW_NS;
    if (total->total_ns < STALL_FINDING_NS || (share < STALL_FINDING_SHARE && !burst))
        return;
    struct throttle quota = last_quota(analysis);
    struct fact *fact = FACT("throttle", figure_total("total_ns", total->total_ns),
                             figure_share("share", total->total_ns, wanting_ns),
                             LONGEST(total->longest), figure_duration("quota_ns", quota.quota_ns),
                             figure_duration("period_ns", quota.period_ns));
    add_for(findings, analysis, total,
            (struct finding){fact, .cost_ns = cost_of(stalls, total->total_ns),
                             .worst = total->longest});
}

// The name that the most of the felt waits were behind, and its time; NULL if it had little.
static const char *leading_rival(const struct recording *recording, const struct tally *rivals,
                                 int64_t *rival_ns)
{
    g_autoptr(GArray) shares = tally_shares(rivals);
    g_autoptr(GHashTable) totals = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    const char *leader = NULL;
    *rival_ns = (int64_t)(RIVAL_SHARE * (double)tally_total(rivals));
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        const char *name = recording->outsiders[share.id].name;
        int64_t *total_ns = g_hash_table_lookup(totals, name);
        if (!total_ns)
            g_hash_table_insert(totals, (void *)name, total_ns = g_new0(int64_t, 1));
        if (share.id && (*total_ns += share.ns) > *rival_ns) {
            leader = name;
            *rival_ns = *total_ns;
        }
    }
    return leader;
}

static void find_runqueue(struct analysis *analysis, struct findings *findings)
{
    const struct stalls *stalls = stalls_of(analysis);
    const struct stall_total *total = &stalls->of[KIND_RUNQUEUE];
    if (stalls->denied_ns < COMMON_STALL_FINDING_NS)
        return;
    int64_t felt_ns = stalls_taken_by_strangers_ns(analysis);
    double share = (double)felt_ns / (felt_ns + stalls->running_ns + 1);
    g_autoptr(GArray) polled =
        analysis_covered(analysis, SOURCE_THREAD_TIMES, EVIDENCE_LOWER_BOUND);
    int64_t watched_ns = MAX(spans_length(timeline_of(analysis)->known[KIND_RUNQUEUE].covered),
                             spans_length(polled));
    if (felt_ns < MAX(STALL_FINDING_NS, RUNQUEUE_WALL_SHARE * watched_ns) ||
        share < RUNQUEUE_FINDING_SHARE)
        return;
    int64_t rival_ns;
    const char *rival = leading_rival(analysis->recording, stalls->rivals, &rival_ns);
    struct fact *fact =
        FACT("runqueue", figure_total("total_ns", total->total_ns),
             figure_share("share", felt_ns, felt_ns + stalls->running_ns + 1),
             LONGEST(total->longest), figure_text("rival", rival),
             figure_measure("rival_share", UNIT_SHARE,
                            rival ? (double)rival_ns / (double)tally_total(stalls->rivals) : NAN),
             figure_flag("may_be_quota", !stalls->of[KIND_THROTTLE].examined),
             figure_total("asleep_ns",
                          stalls->asleep_ns > total->total_ns && !stalls->of[KIND_BLOCKED].examined
                              ? stalls->asleep_ns
                              : NONE));
    add_for(findings, analysis, total,
            (struct finding){fact, .cost_ns = cost_of(stalls, felt_ns), .worst = total->longest});
}

static void say_examined(struct analysis *analysis, struct findings *findings, enum kind kind,
                         const char *code)
{
    g_autofree char *partly = g_strconcat(code, ".partly", NULL);
    findings_examined(findings, code);
    findings_gap(findings, g_intern_string(partly), analysis,
                 timeline_of(analysis)->known[kind].covered);
}

static void say_what_was_examined(struct analysis *analysis, struct findings *findings)
{
    const struct stall_total *of = stalls_of(analysis)->of;
    bool live = analysis_is_live(analysis);
    for (size_t i = 0; i < G_N_ELEMENTS(chores); i++)
        if (of[chores[i].kind].examined)
            say_examined(analysis, findings, chores[i].kind, chores[i].examined);
    if (!of[KIND_FAULT].examined)
        findings_unexamined(findings, FACT(live ? "faults.no-kernel-samples" : "faults.import"));
    if (of[KIND_RUNQUEUE].examined)
        say_examined(analysis, findings, KIND_RUNQUEUE, "cpu-waits");
    else
        findings_unexamined(findings, FACT(live ? "cpu-waits.no-switches" : "cpu-waits.import"));
    if (of[KIND_THROTTLE].examined)
        say_examined(analysis, findings, KIND_THROTTLE, "quotas");
    else
        findings_unexamined(findings, FACT(live ? "quotas.no-cgroup" : "quotas.import"));
    if (of[KIND_BLOCKED].examined)
        say_examined(analysis, findings, KIND_BLOCKED, "blocking");
    else if (stalls_of(analysis)->asleep_ns > 0)
        findings_unexamined(findings, FACT("blocking"));
}

void stalls_find(struct analysis *analysis, struct findings *findings)
{
    say_what_was_examined(analysis, findings);
    // Probed collections of one thread are pauses, and are reported as such.
    bool are_pauses = analysis_has(analysis, SOURCE_THREAD_PAUSES);
    // Starting up is most of such a program's life, and no fault of the service.
    if (service_is_brief_helper(analysis))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(chores); i++)
        if (chores[i].kind != KIND_LOCAL_GC || !are_pauses)
            find_chore(analysis, findings, &chores[i]);
    find_throttle(analysis, findings);
    find_runqueue(analysis, findings);
}
