// The findings on pauses and their stragglers: see pauses.h.
//
// Pauses with a long sync phase make a `straggler` finding, and the others a `pause`. Time that
// lack of CPU explains counts for neither, and makes a finding of its own by the same thresholds:
// `throttle` if a quota caused most of it, else `straggler` if most fell in sync phases, else
// `runqueue`. Where threads pause one by one, the share of time is the worst-off thread's.
#include "analyzers/pauses/pauses.h"

#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/observed.h"
#include "schema/note.h"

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

// The figures that every finding on a group of pauses has.
#define GROUP_FIGURES(group)                                                                       \
    figure_count("count", (group)->count), figure_total("total_ns", (group)->total_ns),            \
        figure_duration("longest_ns", (group)->worst_ns),                                          \
        figure_instant("longest_start_ns", (group)->worst->start_ns),                              \
        figure_flag("began_before", (group)->worst->began_before),                                 \
        figure_flag("goes_on", (group)->worst->goes_on)

// Takes over `fact`. The finding costs all of the group's time, and points to its worst pause.
static struct finding group_finding(struct analysis *analysis, const struct group *group,
                                    struct fact *fact)
{
    const struct knowledge *known = &timeline_of(analysis)->pauses;
    return (struct finding){
        fact, .evidence = known->covered->len ? known->evidence : EVIDENCE_LOWER_BOUND,
        .cost_ns = group->total_ns, .worst = stop_span(group->worst)};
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

// Of the time in which pauses were watched, or of all if they never were, for the worst-off thread.
static struct fact_figure group_share(struct analysis *analysis, const struct group *group)
{
    const struct timeline *timeline = timeline_of(analysis);
    double lost_ns = group->total_ns * worst_threads_part(timeline);
    const GArray *watched = timeline->pauses.covered;
    int64_t whole_ns = watched->len ? spans_length(watched) : span_length(timeline->span);
    return figure_share("share", lost_ns, MAX(whole_ns, lost_ns + 1));
}

static bool group_matters(struct analysis *analysis, const struct group *group)
{
    if (!group->worst)
        return false;
    struct fact_figure share = group_share(analysis, group);
    return group->worst_ns >=
               timeline_surely_ns(timeline_of(analysis), group->worst->sampled, PAUSE_FINDING_NS) ||
           (group->total_ns >= PAUSE_FINDING_NS && figure_real(&share) >= PAUSE_FINDING_SHARE);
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

static struct fact *culprit_fact(const struct recording *recording, const struct culprit *culprit,
                                 bool with_share)
{
    const struct straggler *straggler = &culprit->straggler;
    bool has_state = straggler->activity != ACTIVITY_UNKNOWN;
    return FACT("thread",
                figure_integer("tid", culprit->several_threads
                                          ? NONE
                                          : recording->threads[straggler->thread_id].tid),
                figure_text("state", has_state ? activity_names[straggler->activity] : NULL),
                figure_stack("stack", straggler->stack_id),
                figure_count("count", with_share ? culprit->group.count : NONE),
                figure_total("total_ns", with_share ? culprit->group.total_ns : NONE));
}

static void find_culprits(struct analysis *analysis, struct findings *findings,
                          const struct group *all, GArray *culprits)
{
    static const char *const codes[] = {[ACTIVITY_UNKNOWN] = "straggler",
                                        [ACTIVITY_RUNNING] = "straggler.running",
                                        [ACTIVITY_ASLEEP] = "straggler.asleep"};
    g_array_sort(culprits, compare_culprits);
    const struct culprit *first = &g_array_index(culprits, struct culprit, 0);
    GPtrArray *named = facts_new();
    for (guint i = 0; i < MIN(culprits->len, CULPRITS_NAMED); i++)
        if (i == 0 || first[i].group.total_ns >= all->total_ns / 10)
            g_ptr_array_add(named, culprit_fact(analysis->recording, &first[i], culprits->len > 1));
    int64_t spin_ns = attribution_of(analysis)->spin_ns;
    struct fact *fact =
        FACT(codes[first->straggler.activity], GROUP_FIGURES(all), figure_facts("culprits", named),
             figure_total("spin_ns", spin_ns >= all->total_ns / 10 ? spin_ns : NONE));
    struct finding finding = group_finding(analysis, all, fact);
    finding.thread_id = first->several_threads ? 0 : first->straggler.thread_id;
    finding.stack_id = first->straggler.stack_id;
    findings_add(findings, &finding);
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
    const char *code = by_quota  ? "throttle.pause"
                       : in_sync ? "straggler.runnable"
                                 : "runqueue.pause";
    struct finding finding = group_finding(
        analysis, &group, FACT(code, GROUP_FIGURES(&group), figure_flag("in_sync", in_sync)));
    findings_add(findings, &finding);
}

// A pause that never ends has no last arrival. Threads that have stopped are mostly in one place,
// so the places with the fewest come first.
static GPtrArray *suspect_facts(struct analysis *analysis, const struct stop *stop)
{
    g_autoptr(GArray) suspects = straggler_suspects(analysis, stop);
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(struct culprit));
    for (guint i = 0; i < suspects->len; i++)
        add_culprit(places, analysis,
                    &(struct late_stop){stop, g_array_index(suspects, struct straggler, i)});
    g_array_sort(places, compare_culprits);
    GPtrArray *facts = facts_new();
    for (guint i = 0; i < MIN(places->len, CULPRITS_NAMED); i++) {
        const struct culprit *place = &g_array_index(places, struct culprit, places->len - 1 - i);
        g_ptr_array_add(facts, culprit_fact(analysis->recording, place, false));
    }
    return facts;
}

// NULL if nothing that the user could change would have named the late thread.
static const char *why_nameless(struct analysis *analysis, const struct stop *stop)
{
    const struct timeline *timeline = timeline_of(analysis);
    if (!analysis_has(analysis, SOURCE_SWITCHES) && !analysis_has(analysis, SOURCE_LONG_WAITS))
        return "no-switches";
    if (stop->sync_goes_on)
        return stop->goes_on ? "not-stopped" : "range";
    if (timeline->pauses.sampled)
        return "sampled";
    if (knowledge_threshold_ns(analysis, stop_span(stop)) > 0)
        return "totals";
    return ranges_contain(timeline->known[KIND_WORKING].covered, stop->sync.end_ns - 1) ? NULL
                                                                                        : "shed";
}

static void find_nameless(struct analysis *analysis, struct findings *findings,
                          const struct group *group)
{
    bool never_ends = group->worst->sync_goes_on && group->worst->goes_on;
    struct fact *fact =
        FACT("straggler.unnamed", GROUP_FIGURES(group),
             figure_text("why", why_nameless(analysis, group->worst)),
             figure_facts("suspects", never_ends ? suspect_facts(analysis, group->worst) : NULL));
    struct finding finding = group_finding(analysis, group, fact);
    findings_add(findings, &finding);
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

// The code that had most of the time of the pauses with no late thread.
static GPtrArray *symbol_facts(struct analysis *analysis)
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
    GPtrArray *facts = facts_new();
    for (guint i = 0; i < symbols->len && facts->len < SYMBOLS_NAMED; i++) {
        struct symbol_time time = g_array_index(symbols, struct symbol_time, i);
        double share = (double)time.self_ns / MAX(thawed_total_ns, 1);
        if (time.symbol_id == CHARGE_UNATTRIBUTED || time.symbol_id == CHARGE_FROZEN ||
            share < (facts->len ? 0.05 : 0.01))
            continue;
        const char *name = charge_symbol_name(analysis->recording, time.symbol_id);
        g_ptr_array_add(facts, FACT("symbol", figure_text("symbol", name),
                                    figure_measure("share", UNIT_SHARE, share)));
    }
    return facts;
}

// What the thread that began a pause was doing, if samples show only a part of that pause.
static struct fact *collector_fact(struct analysis *analysis, const struct stop *stop)
{
    if (!stop->sampled || !(stop->began_before || stop->goes_on))
        return NULL;
    const struct lane *lane = timeline_lane(timeline_observed(analysis), stop->thread_id);
    struct culprit collector = {.straggler = arrival_describe(analysis, lane, stop_span(stop))};
    return culprit_fact(analysis->recording, &collector, false);
}

// The waits for a CPU that were put inside pauses by estimate. The truth may be more.
static int64_t estimated_queued_ns(const struct timeline *timeline)
{
    int64_t total_ns = 0;
    for (size_t i = 0; i < timeline->lane_count; i++) {
        const struct lane *lane = &timeline->lanes[i];
        const struct segment *segment;
        for (size_t n = 0; lane->has_estimates && (segment = lane_segment(lane, n, INT64_MAX)); n++)
            if (segment->estimated && segment->activity == ACTIVITY_RUNNABLE)
                total_ns += ranges_overlap(lane->stopped, segment_span(segment));
    }
    return total_ns;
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
    bool of_one_thread = part == 1 && whole.worst->scope == SCOPE_THREAD;
    int64_t starved_ns = whole.total_ns - own.total_ns;
    struct fact *fact =
        FACT(part < 1        ? "pause.threads"
             : of_one_thread ? "pause.thread"
                             : "pause",
             GROUP_FIGURES(&whole), group_share(analysis, &whole),
             figure_flag("others_were_late", attribution_of(analysis)->late->len),
             figure_facts("symbols", symbol_facts(analysis)),
             figure_total("starved_ns", starved_ns > whole.total_ns / 10 ? starved_ns : NONE),
             figure_flag("may_be_starved", estimated_queued_ns(timeline) > whole.total_ns / 4),
             figure_facts("collector", facts_of_one(collector_fact(analysis, whole.worst))),
             figure_text("cause", whole.worst->cause));
    struct finding finding = group_finding(analysis, &whole, fact);
    finding.cost_ns = (int64_t)(own.total_ns * part);
    finding.thread_id = of_one_thread ? whole.worst->thread_id : 0;
    finding.stack_id = whole.worst->stack_id;
    findings_add(findings, &finding);
}

static struct fact *why_unexamined(const struct analysis *analysis)
{
    // The recorder knows best what kept it from watching a runtime's pauses.
    const struct recording *recording = analysis->recording;
    for (size_t i = 0; i < recording->note_count; i++) {
        const struct note *note = &recording->notes[i];
        if (note->kind == NOTE_LIMIT && note->process_id == analysis->process_id &&
            note_is(note, "pauses"))
            return FACT("pauses.limit", figure_text("note", note->text));
    }
    return FACT(analysis_is_live(analysis) ? "pauses.no-source" : "pauses.import");
}

void pauses_find(struct analysis *analysis, struct findings *findings)
{
    if (!timeline_knows_pauses(timeline_of(analysis))) {
        findings_unexamined(findings, why_unexamined(analysis));
        return;
    }
    findings_examined(findings, "pauses");
    findings_gap(findings, "pauses.partly", analysis, timeline_of(analysis)->pauses.covered);
    find_stragglers(analysis, findings);
    find_starved(analysis, findings);
    find_pauses(analysis, findings);
}
