// Puts convoys into words: see convoys.h.
#include "analyzers/convoys/convoys.h"

#include "analyzers/tally.h"
#include "analyzers/words.h"

#define GROWTH_ADVICE "Look for a list, table or load that only grows."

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

static const char *say_lock(struct findings *findings, const struct convoy *convoy)
{
    if (convoy->symbol)
        return findings_text(findings, "the lock %s", convoy->symbol);
    return convoy->address
               ? findings_text(findings, "the lock at 0x%" G_GINT64_MODIFIER "x", convoy->address)
               : "a lock";
}

// The activity in which the holders spent most of their time, and its share.
static enum activity holders_activity(const struct convoy *convoy, double *share)
{
    int64_t asleep_ns = lock_times_total(convoy->holds, ACTIVITY_ASLEEP);
    int64_t runnable_ns = lock_times_total(convoy->holds, ACTIVITY_RUNNABLE);
    int64_t running_ns = lock_times_total(convoy->holds, ACTIVITY_RUNNING);
    *share = (double)MAX(asleep_ns, runnable_ns) / MAX(asleep_ns + runnable_ns + running_ns, 1);
    if (*share < HOLDER_OFF_CPU_SHARE)
        return ACTIVITY_RUNNING;
    return asleep_ns > runnable_ns ? ACTIVITY_ASLEEP : ACTIVITY_RUNNABLE;
}

static const char *say_detail(const struct recording *recording, struct findings *findings,
                              const struct convoy *convoy)
{
    double share = 0;
    g_autofree char *waiter =
        words_stack(recording, leading_stack(recording, convoy->waits, &share));
    g_autoptr(GString) text = g_string_new(NULL);
    uint32_t holder_id = leading_stack(recording, convoy->holds, &share);
    g_autofree char *holder = words_stack(recording, holder_id);
    if (!holder_id)
        g_string_append(text, "No sample shows its holder. ");
    else if (convoy->holds_are_seen)
        g_string_append_printf(text, "It was held in %s (%s of the time held). ", holder,
                               words_percent(share).text);
    else
        g_string_append_printf(text, "Its likely holder is %s, which the waiters ran most. ",
                               holder);
    enum activity activity = holders_activity(convoy, &share);
    if (activity != ACTIVITY_RUNNING)
        g_string_append_printf(text, "For %s of that time its holder was %s. ",
                               words_percent(share).text,
                               activity == ACTIVITY_ASLEEP ? "asleep" : "preempted, without a CPU");
    g_string_append_printf(text, "They waited in %s.", waiter);
    if (convoy->by_name)
        g_string_append(text, " The lock was found by name, so it may be several.");
    return findings_text(findings, "%s", text->str);
}

static const char *say_advice(const struct analysis *analysis, const struct convoy *convoy)
{
    double share;
    enum activity activity = holders_activity(convoy, &share);
    if (activity == ACTIVITY_ASLEEP)
        return findings_advice(analysis, "convoy.asleep",
                               "Move the blocking call out from under the lock.");
    if (activity == ACTIVITY_RUNNABLE)
        return findings_advice(
            analysis, "convoy.runnable",
            convoy->kind == LOCK_FUTEX
                ? "Run no more threads than there are CPUs, and hold the lock for less."
                : "Run no more threads than there are CPUs, or use a lock that sleeps.");
    return findings_advice(analysis, "convoy",
                           "Do less while holding the lock, or split it into several.");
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

static void find_growth(const struct recording *recording, struct findings *findings,
                        const struct convoy *convoy, uint32_t holder_id)
{
    const struct rise *growth = &convoy->growth;
    const char *holder = recording->symbols[stack_site(recording, holder_id)].name;
    const char *lock = say_lock(findings, convoy), *headline;
    struct words first = words_duration((int64_t)growth->first),
                 last = words_duration((int64_t)growth->last);
    if (convoy->growing == GROWING_HOLD_LENGTH)
        headline = findings_text(
            findings, "The time for which %s holds %s is growing: from %s to %s at a stretch.",
            holder, lock, first.text, last.text);
    else if (convoy->growing == GROWING_HOLDING)
        headline = findings_text(
            findings, "The time for which %s holds %s is growing: from %s to %s of all time.",
            holder, lock, words_percent(growth->first).text,
            words_percent(MIN(growth->last, 1)).text);
    else if (convoy->growing == GROWING_WAIT_LENGTH)
        headline = findings_text(findings, "Waits for %s are growing: from %s to %s each.", lock,
                                 first.text, last.text);
    else
        headline = findings_text(findings,
                                 "Waiting for %s is growing: from %.2f to %.2f threads on average.",
                                 lock, growth->first, growth->last);
    findings_add(findings,
                 &(struct finding){"growth", cost_of(convoy) / GROWTH_COST_DIVISOR, headline,
                                   findings_text(findings, "It rose steadily for %s.",
                                                 words_duration(span_length(growth->span)).text),
                                   GROWTH_ADVICE, rise_slice(growth->span, GROWTH_SLICES - 1),
                                   holder_id});
}

static void find_convoy(struct analysis *analysis, struct findings *findings,
                        const struct convoy *convoy)
{
    static const char *const verbs[] = {"spun", "yielded and retried", "slept"};
    const struct recording *recording = analysis->recording;
    const char *headline =
        findings_text(findings, "A convoy on %s: %u threads %s for %s, %s of their time, from %s.",
                      say_lock(findings, convoy), convoy->threads, verbs[convoy->kind],
                      words_duration(convoy->wasted_ns).text,
                      words_percent((double)convoy->wasted_ns / convoy->busy_ns).text,
                      words_instant(g_array_index(convoy->episodes, struct episode, 0).start_ns,
                                    recording->header.start_ns)
                          .text);
    uint32_t holder_id = leading_stack(recording, convoy->holds, &(double){0});
    findings_add(findings,
                 &(struct finding){"convoy", cost_of(convoy), headline,
                                   say_detail(recording, findings, convoy),
                                   say_advice(analysis, convoy), worst_episode(convoy), holder_id});
    if (convoy->growing != GROWING_NOTHING)
        find_growth(recording, findings, convoy, holder_id);
}

static void find_long_growth(struct analysis *analysis, struct findings *findings,
                             const GArray *convoys)
{
    struct rise rise;
    if (analysis->recording->expiry_count == 0 || !convoy_find_long_growth(analysis, &rise))
        return;
    const struct convoy *worst = convoys->len ? &g_array_index(convoys, struct convoy, 0) : NULL;
    const char *detail =
        worst ? findings_text(
                    findings,
                    "That is by the summaries. Where detail was kept, the worst convoy is on %s.",
                    say_lock(findings, worst))
              : "That is by the summaries, which do not say for which lock.";
    findings_add(
        findings,
        &(struct finding){
            "growth", worst ? cost_of(worst) / GROWTH_COST_DIVISOR : 0,
            findings_text(
                findings,
                "Waiting for locks has grown over %s: from %.2f to %.2f threads on average.",
                words_duration(span_length(rise.span)).text, rise.first, rise.last),
            detail, GROWTH_ADVICE, rise_slice(rise.span, GROWTH_SLICES - 1)});
}

static void say_what_was_examined(struct analysis *analysis, struct findings *findings)
{
    const struct recording *recording = analysis->recording;
    const struct waiting *waiting = waiting_of(analysis);
    if (recording->header.start_ns == NONE) {
        findings_unexamined(findings, "lock convoys",
                            "The samples have no times. 'perf script -F +time' prints them.");
        return;
    }
    bool is_decoded = analysis_has(analysis, SOURCE_LOCKS);
    findings_examined(findings, is_decoded ? "lock convoys" : "spin locks with well-known names");
    if (!is_decoded)
        findings_unexamined(
            findings, "other locks",
            "The input has no machine code or registers. Record the program to see them.");
    else if (!analysis_has(analysis, SOURCE_SWITCH_STACKS))
        findings_unexamined(findings, "locks that sleep",
                            "The stacks of sleeping threads could not be read. Record as root.");

    for (size_t i = 0; i < recording->frame_rule_count; i++) {
        const struct frame_rule *rule = &recording->frame_rules[i];
        if (rule->role == ROLE_UNEXAMINED &&
            g_strcmp0(rule->runtime, recording->processes[analysis->process_id].runtime) == 0) {
            findings_unexamined(
                findings, "the runtime's own locks",
                findings_advice(
                    analysis, "unexamined",
                    "Their waiters are parked inside the runtime, out of the kernel's sight."));
            break;
        }
    }
    int64_t cpu_ns = analysis->index->processes[analysis->process_id].sampled_ns;
    if (waiting->unknown_ns >= MAX(UNKNOWN_SPIN_NS, UNKNOWN_SPIN_SHARE * cpu_ns)) {
        g_autofree char *stack = words_stack(recording, waiting->unknown_stack_id);
        findings_unexamined(findings, "spinning, cause unknown",
                            findings_text(findings,
                                          "%s of CPU time (%s) went to pausing or yielding, as in "
                                          "%s, with no sign of what for.",
                                          words_duration(waiting->unknown_ns).text,
                                          words_percent((double)waiting->unknown_ns / cpu_ns).text,
                                          stack));
    }
}

void convoys_find(struct analysis *analysis, struct findings *findings)
{
    const GArray *convoys = convoys_of(analysis);
    say_what_was_examined(analysis, findings);
    for (guint i = 0; i < convoys->len; i++)
        find_convoy(analysis, findings, &g_array_index(convoys, struct convoy, i));
    find_long_growth(analysis, findings, convoys);
}
