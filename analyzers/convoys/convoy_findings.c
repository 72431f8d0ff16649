// The findings on convoys: see convoys.h.
#include "analyzers/convoys/convoys.h"

#include "analyzers/tally.h"
#include "analyzers/timeline/wait_frames.h"

#include <math.h>

// The figures `lock` and `address`.
#define LOCK_OF(convoy)                                                                            \
    figure_text("lock", (convoy)->symbol), figure_address("address", (convoy)->address)

// A convoy's growth costs part of what the convoy does, so that it is listed after it.
#define GROWTH_COST_DIVISOR 2

// The commonest stack of the commonest site, and that site's share; 0 if there is none.
static uint32_t leading_stack(const struct recording *recording, const GArray *times, double *share)
{
    g_autoptr(Tally) stacks = lock_times_blame(times);
    struct share leader = tally_leader(stacks, recording);
    *share = (double)leader.ns / MAX(tally_total(stacks), 1);
    return leader.id;
}

// The activity in which the holders spent most of their time, and its share.
static enum activity holders_activity(const struct convoy *convoy, double *share)
{
    int64_t asleep_ns = lock_times_total(convoy->holds, ACTIVITY_ASLEEP);
    int64_t runnable_ns = lock_times_total(convoy->holds, ACTIVITY_RUNNABLE);
    int64_t running_ns = lock_times_total(convoy->holds, ACTIVITY_RUNNING);
    int64_t other_ns = running_ns + lock_times_total(convoy->holds, ACTIVITY_UNKNOWN);
    *share = (double)MAX(asleep_ns, runnable_ns) / MAX(asleep_ns + runnable_ns + other_ns, 1);
    if (*share < HOLDER_OFF_CPU_SHARE)
        return ACTIVITY_RUNNING;
    return asleep_ns > runnable_ns ? ACTIVITY_ASLEEP : ACTIVITY_RUNNABLE;
}

static struct span worst_episode(const struct convoy *convoy)
{
    const struct episode *all = (const struct episode *)convoy->episodes->data, *worst = all;
    for (guint i = 1; i < convoy->episodes->len; i++)
        worst = all[i].wasted_ns > worst->wasted_ns ? &all[i] : worst;
    return (struct span){worst->start_ns, worst->end_ns};
}

// Wall time, like a pause's: the episodes' length, by the share of it that the waiters lost.
static int64_t cost_of(const struct convoy *convoy)
{
    double cost_ns = 0;
    for (guint i = 0; i < convoy->episodes->len; i++) {
        const struct episode *episode = &g_array_index(convoy->episodes, struct episode, i);
        cost_ns +=
            (double)(episode->end_ns - episode->start_ns) * episode->wasted_ns / episode->busy_ns;
    }
    return (int64_t)cost_ns;
}

// Sleeps on a lock may each have been seen. Spinning is only ever sampled.
static enum evidence evidence_of(struct analysis *analysis, const struct convoy *convoy)
{
    const struct knowledge *sleeps = &timeline_of(analysis)->known[KIND_LOCK];
    return convoy->kind == LOCK_FUTEX && !convoy->is_of_tasks && sleeps->covered->len
               ? sleeps->evidence
               : EVIDENCE_SAMPLED;
}

// Each worker of a pool may have its own copy of a lock, which its name or its waiters' code shows.
static void add_for(struct findings *findings, struct analysis *analysis,
                    const struct convoy *convoy, struct finding finding)
{
    const struct recording *recording = analysis->recording;
    uint32_t waiter_id = leading_stack(recording, convoy->waits, &(double){0});
    finding.process_id = convoy->process_id;
    finding.process_ids = g_array_copy(convoy->process_ids);
    finding.evidence = evidence_of(analysis, convoy);
    finding.likeness =
        g_str_hash(convoy->symbol ? convoy->symbol
                                  : recording->symbols[stack_site(recording, waiter_id)].name) |
        1;
    findings_add(findings, &finding);
}

static void find_growth(struct analysis *analysis, struct findings *findings,
                        const struct convoy *convoy, uint32_t holder_id)
{
    static const struct {
        const char *code;
        enum measure_unit unit;
    } sorts[] = {
        [GROWING_HOLD_LENGTH] = {"growth.hold", UNIT_NS},
        [GROWING_HOLDING] = {"growth.holding", UNIT_SHARE},
        [GROWING_WAIT_LENGTH] = {"growth.wait", UNIT_NS},
        [GROWING_WAITING] = {"growth", UNIT_NUMBER},
    };
    const struct recording *recording = analysis->recording;
    const struct rise *growth = &convoy->growth;
    enum measure_unit unit = sorts[convoy->growing].unit;
    const char *holder =
        holder_id ? recording->symbols[stack_site(recording, holder_id)].name : NULL;
    struct fact *fact = FACT(
        sorts[convoy->growing].code, LOCK_OF(convoy), figure_text("holder", holder),
        figure_measure("first", unit, growth->first), figure_measure("last", unit, growth->last),
        figure_duration("rise_ns", span_length(growth->span)));
    add_for(findings, analysis, convoy,
            (struct finding){fact, .cost_ns = cost_of(convoy) / GROWTH_COST_DIVISOR,
                             .worst = rise_slice(growth->span, GROWTH_SLICES - 1),
                             .stack_id = holder_id});
}

static void find_convoy(struct analysis *analysis, struct findings *findings,
                        const struct convoy *convoy)
{
    static const char *const codes[] = {[ACTIVITY_RUNNING] = "convoy",
                                        [ACTIVITY_RUNNABLE] = "convoy.runnable",
                                        [ACTIVITY_ASLEEP] = "convoy.asleep"};
    const struct recording *recording = analysis->recording;
    double holder_share, off_cpu_share;
    uint32_t holder_id = leading_stack(recording, convoy->holds, &holder_share);
    uint32_t waiter_id = leading_stack(recording, convoy->waits, &(double){0});
    enum activity activity = holders_activity(convoy, &off_cpu_share);
    enum resource_kind on = recording->resources[convoy->resource_id].kind;
    bool is_bound = convoy->least_wasted_ns < convoy->wasted_ns;
    struct fact *fact =
        FACT(codes[activity], LOCK_OF(convoy), figure_text("lock_kind", convoy_kind_name(convoy)),
             figure_flag("of_tasks", convoy->is_of_tasks),
             figure_flag("by_name", g_str_equal(convoy->found_by, "name")),
             figure_count("threads", convoy->threads), figure_total("wasted_ns", convoy->wasted_ns),
             figure_total("least_wasted_ns", is_bound ? convoy->least_wasted_ns : NONE),
             figure_flag("is_doubtful", is_bound && convoy->least_wasted_ns <
                                                        EPISODE_WAITING_SHARE * convoy->busy_ns),
             figure_share("share", convoy->wasted_ns, convoy->busy_ns),
             figure_instant("first_start_ns",
                            g_array_index(convoy->episodes, struct episode, 0).start_ns),
             figure_stack("waiter", frames_past_waiting(analysis, waiter_id)),
             figure_stack("holder", frames_past_waiting(analysis, holder_id)),
             figure_flag("holder_is_seen", holder_id && convoy->holder_evidence != HOLDER_LIKELY),
             figure_text("holder_syscall",
                         on == RESOURCE_KERNEL_LOCK ? stack_syscall(recording, holder_id) : NULL),
             figure_measure("holder_share", UNIT_SHARE, holder_id ? holder_share : NAN),
             figure_measure("asleep_share", UNIT_SHARE,
                            activity == ACTIVITY_ASLEEP ? off_cpu_share : NAN),
             figure_measure("runnable_share", UNIT_SHARE,
                            activity == ACTIVITY_RUNNABLE ? off_cpu_share : NAN));
    add_for(findings, analysis, convoy,
            (struct finding){fact, .cost_ns = cost_of(convoy), .worst = worst_episode(convoy),
                             .stack_id = holder_id});
    if (convoy->growing != GROWING_NOTHING)
        find_growth(analysis, findings, convoy, holder_id);
}

static void find_long_growth(struct analysis *analysis, struct findings *findings,
                             const GArray *convoys)
{
    struct rise rise;
    if (analysis->recording->expiry_count == 0 || !convoy_find_long_growth(analysis, &rise))
        return;
    static const struct convoy none;
    const struct convoy *worst = convoys->len ? &g_array_index(convoys, struct convoy, 0) : &none;
    struct fact *fact = FACT("growth.summaries", figure_flag("has_convoy", convoys->len),
                             LOCK_OF(worst), figure_measure("first", UNIT_NUMBER, rise.first),
                             figure_measure("last", UNIT_NUMBER, rise.last),
                             figure_duration("rise_ns", span_length(rise.span)));
    findings_add(findings, &(struct finding){
                               fact, .evidence = EVIDENCE_SAMPLED,
                               .cost_ns = convoys->len ? cost_of(worst) / GROWTH_COST_DIVISOR : 0,
                               .worst = rise_slice(rise.span, GROWTH_SLICES - 1)});
}

static bool has_runtime_locks(const struct analysis *process)
{
    const struct recording *recording = process->recording;
    const char *runtime = recording->processes[process->process_id].runtime;
    for (size_t i = 0; i < recording->frame_rule_count; i++)
        if (recording->frame_rules[i].role == ROLE_UNEXAMINED &&
            g_strcmp0(runtime, recording->frame_rules[i].runtime) == 0)
            return true;
    return false;
}

bool convoys_hidden_by_runtime(const struct analysis *process)
{
    if (!has_runtime_locks(process))
        return false;
    g_autoptr(GArray) read = analysis_covered(process, SOURCE_RUNTIME_LOCKS, EVIDENCE_LOWER_BOUND);
    return spans_length(read) < CONDITION_COVERED_SHARE * span_length(analysis_span(process));
}

GArray *convoys_covered(const struct analysis *analysis)
{
    g_autoptr(GArray) spins = analysis_covered(analysis, SOURCE_LOCKS, EVIDENCE_LOWER_BOUND);
    g_autoptr(GArray) sleeps =
        analysis_covered(analysis, SOURCE_SWITCH_STACKS, EVIDENCE_LOWER_BOUND);
    return spans_intersect(spins, sleeps);
}

static void say_of_runtime_locks(const struct analysis *process, struct findings *findings)
{
    g_autoptr(GArray) read = analysis_covered(process, SOURCE_RUNTIME_LOCKS, EVIDENCE_LOWER_BOUND);
    if (read->len > 0)
        findings_gap(findings, "locks.runtime-partly", process, read);
    else
        notices_add(findings->unexamined, process->process_id, FACT("locks.runtime"));
}

bool convoys_lack_callers(const struct analysis *process)
{
    return analysis_has_note(process, "locks.callers-unknown");
}

// An unfair lock that one thread takes again and again looks like a standby's, which it never
// drops.
static void say_of_kept_locks(struct analysis *analysis, struct findings *findings)
{
    const struct recording *recording = analysis->recording;
    const GArray *locks = timeline_waiting(analysis)->locks;
    g_autoptr(GArray) all = NULL;
    for (guint i = 1; i < locks->len; i++) {
        const struct lock *lock = &g_array_index(locks, struct lock, i);
        if (lock_changes_hands(lock) || lock->yield_ns == 0)
            continue;
        all = all ?: waits_find(analysis->all);
        const GArray *waits = g_array_index(all, struct lock_waits, i).times;
        unsigned threads = lock_times_threads(waits);
        if (threads < 2 || lock_times_length(waits) < EPISODE_LEAST_NS)
            continue;
        g_autoptr(GArray) processes = lock_times_processes(waits, recording);
        g_autoptr(Tally) stacks = lock_times_blame(waits);
        if (analysis_find(analysis, g_array_index(processes, struct share, 0).id))
            findings_unexamined(
                findings, FACT("locks.kept", figure_count("threads", threads),
                               figure_total("total_ns", lock_times_total(waits, ACTIVITY_ASLEEP)),
                               figure_stack("stack", tally_leader(stacks, recording).id)));
    }
}

static void say_what_was_examined(struct analysis *analysis, struct findings *findings)
{
    const struct recording *recording = analysis->recording;
    if (recording->header.start_ns == NONE) {
        findings_unexamined(findings, FACT("locks.no-times"));
        return;
    }
    bool is_decoded = analysis_has(analysis, SOURCE_LOCKS);
    findings_examined(findings, is_decoded ? "locks" : "locks.by-name");
    g_autoptr(GArray) covered = convoys_covered(analysis);
    if (!is_decoded)
        findings_unexamined(findings, FACT("locks.no-code"));
    else if (!analysis_has(analysis, SOURCE_SWITCH_STACKS))
        findings_unexamined(findings, FACT("locks.no-sleep-stacks"));
    else
        findings_gap(findings, "locks.partly", analysis, covered);

    for (guint i = 0; i < analysis->processes->len; i++) {
        const struct analysis *process = analysis_process(analysis, i);
        if (has_runtime_locks(process))
            say_of_runtime_locks(process, findings);
        if (convoys_lack_callers(process))
            notices_add(findings->unexamined, process->process_id, FACT("locks.no-callers"));
    }
    say_of_kept_locks(analysis, findings);
    int64_t cpu_ns = analysis_sampled_ns(analysis);
    struct share unknown = waiting_unknown(timeline_waiting(analysis), analysis);
    if (unknown.ns >= MAX(UNKNOWN_SPIN_NS, UNKNOWN_SPIN_SHARE * cpu_ns))
        findings_unexamined(findings,
                            FACT("locks.unknown-spin", figure_total("total_ns", unknown.ns),
                                 figure_share("share", unknown.ns, cpu_ns),
                                 figure_stack("stack", unknown.id)));
}

void convoys_find(struct analysis *analysis, struct findings *findings)
{
    if (!analysis_has(analysis, SOURCE_LOCKS) && !analysis_has(analysis, SOURCE_SAMPLES)) {
        findings_unexamined(findings, FACT("locks.no-samples"));
        return;
    }
    const GArray *convoys = convoys_of(analysis);
    say_what_was_examined(analysis, findings);
    for (guint i = 0; i < convoys->len; i++)
        find_convoy(analysis, findings, &g_array_index(convoys, struct convoy, i));
    find_long_growth(analysis, findings, convoys);
}
