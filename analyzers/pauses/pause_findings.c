// Puts pauses and their stragglers into words: see pauses.h.
#include "analyzers/pauses/pauses.h"

#include "analyzers/pauses/arrival.h"
#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"
#include "analyzers/words.h"

enum { CULPRITS_NAMED = 3, SYMBOLS_NAMED = 3 };

// Some pauses, or a part of each, added up.
struct group {
    int64_t count, total_ns, worst_ns;
    const struct stop *worst;
};

static void group_add_part(struct group *group, const struct stop *stop, int64_t part_ns)
{
    group->count++;
    group->total_ns += part_ns;
    if (!group->worst || part_ns > group->worst_ns) {
        group->worst = stop;
        group->worst_ns = part_ns;
    }
}

// The freeze has a finding of its own.
static int64_t thawed_ns(struct analysis *analysis, const struct stop *stop)
{
    return span_length(stop_span(stop)) -
           ranges_overlap(attribution_of(analysis)->frozen, stop_span(stop));
}

static void group_add(struct group *group, struct analysis *analysis, const struct stop *stop)
{
    group_add_part(group, stop, thawed_ns(analysis, stop));
}

// What is unknown of the length of a group's worst pause, as a sentence and a space; or "".
static const char *extent_words(const struct group *group)
{
    if (group->worst->began_before && group->worst->goes_on)
        return "One pause lasted throughout: it had begun before, and has not ended. ";
    if (group->worst->goes_on)
        return "The worst pause had not ended by the end. ";
    return group->worst->began_before ? "The worst pause had begun before the start. " : "";
}

// The part of all pause time through which the worst-off thread stood still. It is less than 1 if
// several threads have pauses of their own, which then do not add up to wall time.
static double worst_threads_part(const struct timeline *timeline)
{
    g_autoptr(Tally) by_thread = tally_new();
    int64_t shared_ns = 0, worst_ns = 0;
    for (guint i = 0; i < timeline->stops->len; i++) {
        const struct stop *stop = &g_array_index(timeline->stops, struct stop, i);
        if (stop->scope == SCOPE_PROCESS) {
            shared_ns += span_length(stop_span(stop));
        } else {
            tally_add(by_thread, stop->thread_id, span_length(stop_span(stop)));
            worst_ns = MAX(worst_ns, tally_get(by_thread, stop->thread_id));
        }
    }
    int64_t all_ns = shared_ns + tally_total(by_thread);
    return all_ns > 0 ? (double)(shared_ns + worst_ns) / all_ns : 1;
}

// Of the time in which pauses were watched, for the worst-off thread.
static double group_share(struct analysis *analysis, const struct group *group)
{
    const struct timeline *timeline = timeline_of(analysis);
    double lost_ns = group->total_ns * worst_threads_part(timeline);
    return lost_ns / MAX(spans_length(timeline->pauses.covered), lost_ns + 1);
}

static bool group_matters(struct analysis *analysis, const struct group *group)
{
    if (!group->worst)
        return false;
    return group->worst_ns >=
               timeline_surely_ns(timeline_of(analysis), group->worst->sampled, PAUSE_FINDING_NS) ||
           (group->total_ns >= PAUSE_FINDING_NS &&
            group_share(analysis, group) >= PAUSE_FINDING_SHARE);
}

// "14 pauses, for 690 ms in all (worst 62.2 ms at 12.41 s)", where `link` is ", for".
static const char *group_words(const struct analysis *analysis, struct findings *findings,
                               const struct group *group, const char *link)
{
    struct words at = words_instant(group->worst->start_ns, analysis->recording->header.start_ns);
    if (group->count == 1)
        return findings_text(findings, "1 pause%s %s (at %s)", link,
                             words_duration(group->total_ns).text, at.text);
    return findings_text(findings, "%" G_GINT64_FORMAT " pauses%s %s in all (worst %s at %s)",
                         group->count, link, words_duration(group->total_ns).text,
                         words_duration(group->worst_ns).text, at.text);
}

// The stragglers that were in one state at one site.
struct culprit {
    struct group group;
    struct straggler straggler; // of the worst pause
    uint32_t site;
    bool several_threads;
};

static void add_culprit(GArray *culprits, struct analysis *analysis, const struct late_stop *late)
{
    uint32_t site = stack_site(analysis->recording, late->straggler.stack_id);
    struct culprit *culprit = (struct culprit *)culprits->data;
    guint i = 0;
    while (i < culprits->len &&
           (culprit[i].site != site || culprit[i].straggler.activity != late->straggler.activity))
        i++;
    if (i == culprits->len)
        g_array_append_vals(culprits, &(struct culprit){.straggler = late->straggler, .site = site},
                            1);
    culprit = &g_array_index(culprits, struct culprit, i);
    culprit->several_threads |= culprit->straggler.thread_id != late->straggler.thread_id;
    group_add(&culprit->group, analysis, late->stop);
    if (culprit->group.worst == late->stop)
        culprit->straggler = late->straggler;
}

static int compare_culprits(gconstpointer left, gconstpointer right)
{
    const struct culprit *a = left, *b = right;
    return (a->group.total_ns < b->group.total_ns) - (a->group.total_ns > b->group.total_ns);
}

static void say_culprit(GString *detail, const struct recording *recording,
                        const struct culprit *culprit, bool with_share)
{
    const struct straggler *straggler = &culprit->straggler;
    int64_t tid = recording->threads[straggler->thread_id].tid;
    if (culprit->several_threads || tid == NONE)
        g_string_append(detail, "A thread");
    else
        g_string_append_printf(detail, "Thread %" G_GINT64_FORMAT, tid);

    g_autofree char *stack = words_stack(recording, straggler->stack_id);
    if (straggler->activity == ACTIVITY_UNKNOWN)
        g_string_append(detail, " stopped last, and what it was doing is unknown");
    else if (!straggler->stack_id)
        g_string_append_printf(detail, " was %s, with no stack recorded",
                               activity_names[straggler->activity]);
    else
        g_string_append_printf(detail, " was %s in %s", activity_names[straggler->activity], stack);
    if (with_share)
        g_string_append_printf(detail, " (%" G_GINT64_FORMAT " pause%s, %s)", culprit->group.count,
                               words_plural(culprit->group.count),
                               words_duration(culprit->group.total_ns).text);
    g_string_append(detail, ".\n");
}

// Advice on running or sleeping code would be a guess where the straggler's state is unknown.
static const char *advice_on(const struct analysis *analysis, enum activity activity)
{
    if (activity == ACTIVITY_ASLEEP)
        return findings_advice(analysis, "straggler.asleep",
                               "Let the thread count as stopped before it blocks there.");
    if (activity == ACTIVITY_RUNNING)
        return findings_advice(
            analysis, "straggler.running",
            "Have that code check more often whether it has been asked to stop.");
    return NULL;
}

static void find_culprits(struct analysis *analysis, struct findings *findings,
                          const struct group *all, GArray *culprits)
{
    g_array_sort(culprits, compare_culprits);
    const struct culprit *first = &g_array_index(culprits, struct culprit, 0);
    g_autoptr(GString) detail = g_string_new(extent_words(all));
    for (guint i = 0; i < MIN(culprits->len, CULPRITS_NAMED); i++)
        if (i == 0 || first[i].group.total_ns >= all->total_ns / 10)
            say_culprit(detail, analysis->recording, &first[i], culprits->len > 1);
    int64_t spin_ns = attribution_of(analysis)->spin_ns;
    if (spin_ns >= all->total_ns / 10)
        g_string_append_printf(detail, "Waiting threads wasted %s of CPU time by spinning.",
                               words_duration(spin_ns).text);

    const char *advice = advice_on(analysis, first->straggler.activity);
    findings_add(findings,
                 &(struct finding){"straggler", all->total_ns,
                                   findings_text(findings, "One late thread held up %s.",
                                                 group_words(analysis, findings, all, ", for")),
                                   findings_text(findings, "%s", g_strchomp(detail->str)), advice,
                                   stop_span(all->worst), first->straggler.stack_id});
}

static void find_starved(struct analysis *analysis, struct findings *findings)
{
    const GArray *all = attribution_of(analysis)->starved;
    struct group group = {0};
    int64_t throttled_ns = 0, sync_ns = 0;
    for (guint i = 0; i < all->len; i++) {
        const struct starved_stop *starved = &g_array_index(all, struct starved_stop, i);
        group_add_part(&group, starved->stop, starved->starvation.ns);
        throttled_ns += starved->starvation.throttled_ns;
        sync_ns += starved->sync_ns;
    }
    if (!group_matters(analysis, &group))
        return;

    bool by_quota = throttled_ns > group.total_ns / 2, in_sync = sync_ns > group.total_ns / 2;
    const char *detail = findings_text(findings, "%s was ready to run but %s.",
                                       in_sync ? "The thread that the others waited for"
                                               : "A thread with the pause's work to do",
                                       by_quota ? "held back by a CPU quota" : "had no CPU");
    const char *otherwise =
        by_quota ? "Raise the quota." : "Run no more threads than there are free CPUs.";
    // A runtime's advice on stragglers in general would blame the code.
    const char *advice =
        findings_advice(analysis, by_quota ? "throttle" : "straggler.runnable", otherwise);
    if (advice == findings_advice(analysis, "straggler", NULL))
        advice = otherwise;
    findings_add(findings,
                 &(struct finding){by_quota  ? "throttle"
                                   : in_sync ? "straggler"
                                             : "runqueue",
                                   group.total_ns,
                                   findings_text(findings, "Lack of CPU prolonged %s.",
                                                 group_words(analysis, findings, &group, " by")),
                                   detail, advice, stop_span(group.worst)});
}

// A pause that never ends has no last arrival. Threads that have stopped are mostly in one place,
// so the places with the fewest come first.
static void say_suspects(struct analysis *analysis, GString *detail, const struct stop *stop)
{
    g_autoptr(GArray) suspects = straggler_suspects(analysis, stop);
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(struct culprit));
    for (guint i = 0; i < suspects->len; i++)
        add_culprit(places, analysis,
                    &(struct late_stop){stop, g_array_index(suspects, struct straggler, i)});
    g_array_sort(places, compare_culprits);
    g_string_append(detail, places->len ? "Any of these may be the late one.\n" : "");
    for (guint i = 0; i < MIN(places->len, CULPRITS_NAMED); i++)
        say_culprit(detail, analysis->recording,
                    &g_array_index(places, struct culprit, places->len - 1 - i), false);
}

static void find_nameless(struct analysis *analysis, struct findings *findings,
                          const struct group *group)
{
    g_autoptr(GString) detail = g_string_new(extent_words(group));
    g_string_append(detail, "The recording does not show which thread was late. ");
    if (group->worst->sync_goes_on && group->worst->goes_on)
        say_suspects(analysis, detail, group->worst);
    const char *advice = NULL;
    if (!analysis_has(analysis, SOURCE_SWITCHES))
        advice = "Record the live program, with context switches, to name it.";
    else if (group->worst->sync_goes_on && group->worst->goes_on)
        advice = "Look for a thread that has not stopped: --only waits,hot shows where each was.";
    else if (group->worst->sync_goes_on)
        advice = "The range ends before it stopped. Give a later --to to name it.";
    else if (timeline_of(analysis)->pauses.sampled)
        advice = "Record as root, so that probes time the pauses, to name it.";
    else if (!ranges_contain(timeline_of(analysis)->known[KIND_WORKING].covered,
                             group->worst->sync.end_ns - 1))
        advice = "Context switches were shed or lost then. Record with --budget off to name it.";
    findings_add(
        findings,
        &(struct finding){"straggler", group->total_ns,
                          findings_text(findings, "Waiting for threads to stop took most of %s.",
                                        group_words(analysis, findings, group, ", for")),
                          findings_text(findings, "%s", g_strchomp(detail->str)), advice,
                          stop_span(group->worst)});
}

static void find_stragglers(struct analysis *analysis, struct findings *findings)
{
    const GArray *all = attribution_of(analysis)->late;
    g_autoptr(GArray) culprits = g_array_new(false, false, sizeof(struct culprit));
    struct group named = {0}, nameless = {0};
    for (guint i = 0; i < all->len; i++) {
        const struct late_stop *late = &g_array_index(all, struct late_stop, i);
        if (!late->straggler.thread_id) {
            if (pauses_starved_ns(analysis, late->stop) < span_length(late->stop->sync) / 2)
                group_add(&nameless, analysis, late->stop);
        } else if (late->straggler.activity != ACTIVITY_RUNNABLE) {
            group_add(&named, analysis, late->stop);
            add_culprit(culprits, analysis, late);
        }
    }
    if (named.total_ns >= PAUSE_FINDING_NS)
        find_culprits(analysis, findings, &named, culprits);
    if (nameless.total_ns >= MAX(PAUSE_FINDING_NS, named.total_ns / 10))
        find_nameless(analysis, findings, &nameless);
}

// "The time went to mark (70%) and compact (30%). "; nothing if no code is known to have had it.
static void say_symbols(struct analysis *analysis, GString *detail)
{
    const struct attribution *attribution = attribution_of(analysis);
    g_autoptr(Tally) charges = tally_new();
    struct span between = SPAN_ALL;
    for (guint i = 0; i <= attribution->late->len; i++) {
        const struct stop *late = i < attribution->late->len
                                      ? g_array_index(attribution->late, struct late_stop, i).stop
                                      : &(struct stop){INT64_MAX};
        between.end_ns = late->start_ns;
        attribution_charge(attribution, SCOPE_PROCESS, between, charges);
        between.start_ns = late->end_ns;
    }
    attribution_charge(attribution, SCOPE_THREAD, SPAN_ALL, charges);

    g_autoptr(GArray) symbols = charges_symbols(charges, analysis->recording);
    int64_t thawed_total_ns = tally_total(charges) - tally_get(charges, CHARGE_FROZEN);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0, named = 0; i < symbols->len && named < SYMBOLS_NAMED; i++) {
        struct symbol_time time = g_array_index(symbols, struct symbol_time, i);
        double share = (double)time.self_ns / MAX(thawed_total_ns, 1);
        if (time.symbol_id == CHARGE_UNATTRIBUTED || time.symbol_id == CHARGE_FROZEN ||
            share < (named ? 0.05 : 0.01))
            continue;
        g_string_append_printf(text, "%s%s (%s)", named++ ? ", " : "",
                               charge_symbol_name(analysis->recording, time.symbol_id),
                               words_percent(share).text);
    }
    if (text->len)
        g_string_append_printf(detail, "The time went to %s. ", text->str);
}

// The pauses that had no late thread. They count only for the time that lack of CPU does not
// explain.
static void find_pauses(struct analysis *analysis, struct findings *findings)
{
    const struct timeline *timeline = timeline_of(analysis);
    struct group whole = {0}, own = {0};
    for (guint i = 0; i < timeline->stops->len; i++) {
        const struct stop *stop = &g_array_index(timeline->stops, struct stop, i);
        if (attribution_late(attribution_of(analysis), stop))
            continue;
        int64_t length_ns = thawed_ns(analysis, stop);
        int64_t starved_ns = length_ns < STARVED_PAUSE_NS ? 0 : pauses_starved_ns(analysis, stop);
        group_add(&whole, analysis, stop);
        group_add_part(&own, stop, length_ns - MAX(starved_ns, 0));
    }
    if (!group_matters(analysis, &own))
        return;

    double part = worst_threads_part(timeline);
    const char *headline =
        findings_text(findings, "%s stood still in %s%s: %s of the %s.",
                      part < 1                              ? "Threads"
                      : whole.worst->scope == SCOPE_PROCESS ? "The program"
                                                            : "A thread",
                      group_words(analysis, findings, &whole, ", for"),
                      attribution_of(analysis)->late->len ? ", with no late thread" : "",
                      words_percent(group_share(analysis, &whole)).text,
                      part < 1 ? "worst-off one's time" : "time");
    g_autoptr(GString) detail = g_string_new(extent_words(&whole));
    say_symbols(analysis, detail);
    if (own.total_ns < whole.total_ns - whole.total_ns / 10)
        g_string_append_printf(detail, "Lack of CPU explains %s of it. ",
                               words_duration(whole.total_ns - own.total_ns).text);
    if ((whole.worst->began_before || whole.worst->goes_on) && whole.worst->sampled) {
        const struct lane *lane = timeline_lane(timeline, whole.worst->thread_id);
        struct culprit collector = {.straggler =
                                        arrival_describe(analysis, lane, stop_span(whole.worst))};
        say_culprit(detail, analysis->recording, &collector, false);
    }
    if (whole.worst->cause)
        g_string_append_printf(detail, "The cause of the worst was %s.", whole.worst->cause);
    findings_add(findings,
                 &(struct finding){
                     "pause", (int64_t)(own.total_ns * part), headline,
                     detail->len ? findings_text(findings, "%s", g_strchomp(detail->str)) : NULL,
                     findings_advice(analysis, "pause",
                                     "Do less in each pause, or move the work out of it."),
                     stop_span(whole.worst), whole.worst->stack_id});
}

static const char *why_unexamined(const struct analysis *analysis)
{
    // The recorder knows best what kept it from watching a runtime's pauses.
    const struct recording *recording = analysis->recording;
    for (size_t i = 0; i < recording->note_count; i++) {
        const struct note *note = &recording->notes[i];
        if (note->kind == NOTE_LIMIT && note->process_id == analysis->process_id &&
            strstr(note->text, "pauses"))
            return note->text;
    }
    return findings_advice(analysis, "no-pauses",
                           analysis_is_live(analysis)
                               ? "No source of pauses is known. If a function stops the world, "
                                 "record with --pause FUNCTION."
                               : "The input has none. Import a GC log, or record the program.");
}

void pauses_find(struct analysis *analysis, struct findings *findings)
{
    const struct timeline *timeline = timeline_of(analysis);
    if (timeline->pauses.covered->len == 0 && timeline->stops->len == 0) {
        findings_unexamined(findings, "pauses", why_unexamined(analysis));
        return;
    }
    findings_examined(findings, "pauses");
    find_stragglers(analysis, findings);
    find_starved(analysis, findings);
    find_pauses(analysis, findings);
}
