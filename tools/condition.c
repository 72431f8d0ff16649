#include "tools/condition.h"

#include "analyzers/convoys/convoys.h"
#include "analyzers/memory/memory.h"
#include "analyzers/mmu/curves.h"
#include "analyzers/overview.h"
#include "analyzers/thresholds.h"
#include "tools/command.h"

struct condition {
    char *text;
    struct decision (*decide)(const struct condition *condition, struct analysis *analysis);
    bool or_equal;
    int64_t duration_ns; // of a pause, or of a window
    double share;
    enum curve_id curve;
};

G_GNUC_PRINTF(3, 4)
static struct decision decided(enum outcome outcome, struct span where, const char *format, ...)
{
    struct decision decision = {outcome, outcome == OUTCOME_HOLDS ? where : (struct span){0}};
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(decision.reason, sizeof decision.reason, format, arguments);
    va_end(arguments);
    return decision;
}

#define undecided(...) decided(OUTCOME_UNDECIDED, (struct span){0}, __VA_ARGS__)

static struct decision for_lack_of_source(struct decision decision)
{
    decision.lacks_source = true;
    return decision;
}

static enum outcome exceeds(const struct condition *condition, double value, double limit)
{
    return value > limit || (condition->or_equal && value == limit) ? OUTCOME_HOLDS : OUTCOME_CLEAR;
}

static struct words instant(const struct analysis *analysis, int64_t time_ns)
{
    return words_instant(words_clock_of(&analysis->recording->header), time_ns);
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
        return undecided("%s, but only %s of the time was examined", decision.reason,
                         words_percent(share).text);
    if (known->evidence == EVIDENCE_LOWER_BOUND)
        return undecided("%s, but the source is known to miss some stalls", decision.reason);
    return decision;
}

static struct decision decide_pause(const struct condition *condition, struct analysis *analysis)
{
    const struct timeline *timeline = timeline_of(analysis);
    struct span longest = {0};
    for (guint i = 0; i < timeline->stops->len; i++) {
        const struct stop *stop = &g_array_index(timeline->stops, struct stop, i);
        if (stop->end_ns - stop->start_ns > span_length(longest))
            longest = stop_span(stop);
    }
    if (timeline->pauses.covered->len == 0 && timeline->stops->len == 0)
        return for_lack_of_source(
            undecided("the recording has no source of pauses; record with --pause FUNCTION"));
    if (timeline->pauses.sampled && condition->duration_ns < 2 * timeline->period_ns &&
        span_length(longest) < 2 * timeline->period_ns)
        return undecided("pauses were sampled, and too coarsely for that; record as root");
    struct decision decision =
        span_length(longest) == 0
            ? decided(OUTCOME_CLEAR, longest, "there was no pause")
            : decided(exceeds(condition, span_length(longest), condition->duration_ns), longest,
                      "the longest pause was %s, at %s", words_duration(span_length(longest)).text,
                      instant(analysis, longest.start_ns).text);
    return if_well_covered(decision, analysis, &timeline->pauses);
}

static struct decision decide_mmu(const struct condition *condition, struct analysis *analysis)
{
    static const char *const remedies[CURVE_COUNT] = {
        [CURVE_EFFECTIVE] = "it needs context switches",
        [CURVE_MAIN_THREAD] = "it needs a runtime whose threads pause one by one",
        [CURVE_CUSTOM] = "it needs --include, with kinds that were recorded",
    };
    const char *name = curve_names[condition->curve];
    const struct curve *curve = curve_of(analysis, condition->curve);
    if (!curve)
        return for_lack_of_source(undecided("the recording has no %s curve; %s", name,
                                            remedies[condition->curve]
                                                ? remedies[condition->curve]
                                                : "it needs a source of pauses, such as --pause"));
    struct mmu mmu = curve_measure(curve, SPAN_ALL, condition->duration_ns).mmu;
    if (mmu.worst_count == 0 && condition->duration_ns < curve->shortest_ns)
        return undecided(
            "the %s curve is sampled, and has no window under %s; choose a longer one, "
            "or the stw curve",
            name, words_duration(timeline_of(analysis)->period_ns * SAMPLED_WINDOW_PERIODS).text);
    if (mmu.worst_count == 0)
        return undecided("no unbroken part of the %s curve is long enough; choose a shorter window",
                         name);
    struct window worst = mmu.worst[0];
    struct decision decision =
        decided(exceeds(condition, condition->share, worst.utilization), worst.span,
                "the %s curve's worst %s had utilization %.3f, at %s", name,
                words_duration(span_length(worst.span)).text, worst.utilization,
                instant(analysis, worst.span.start_ns).text);
    return if_well_covered(decision, analysis, &curve->known);
}

// Of the convoys' waste in the process's CPU time. Waiters that sleep use no CPU, so their waiting
// counts as CPU time that they would have used.
static struct decision weigh_convoys(const struct condition *condition, struct analysis *analysis)
{
    const GArray *convoys = convoys_of(analysis);
    if (convoys->len == 0)
        return decided(OUTCOME_CLEAR, (struct span){0}, "there was no convoy");

    int64_t wasted_ns = 0, whole_ns = analysis->index->processes[analysis->process_id].sampled_ns;
    whole_ns = MAX(whole_ns, overview_cpu_ns(analysis->index, analysis->process_id));
    for (guint i = 0; i < convoys->len; i++) {
        const struct convoy *convoy = &g_array_index(convoys, struct convoy, i);
        wasted_ns += convoy->wasted_ns;
        whole_ns += convoy->kind == LOCK_FUTEX ? convoy->wasted_ns : 0;
    }
    struct span longest = {0};
    const GArray *episodes = g_array_index(convoys, struct convoy, 0).episodes;
    for (guint i = 0; i < episodes->len; i++) {
        const struct episode *episode = &g_array_index(episodes, struct episode, i);
        if (episode->end_ns - episode->start_ns > span_length(longest))
            longest = (struct span){episode->start_ns, episode->end_ns};
    }
    double share = (double)wasted_ns / MAX(MAX(whole_ns, wasted_ns), 1);
    return decided(exceeds(condition, share, condition->share), longest,
                   "convoys wasted %s, which is %s of CPU time", words_duration(wasted_ns).text,
                   words_percent(share).text);
}

static struct decision decide_convoy(const struct condition *condition, struct analysis *analysis)
{
    if (!analysis_has(analysis, SOURCE_LOCKS) && !analysis_has(analysis, SOURCE_SAMPLES))
        return undecided("the recording has no evidence of lock waits");
    struct decision decision = weigh_convoys(condition, analysis);

    // A convoy can be ruled out only where both spinning and sleeping waiters would have been seen.
    g_autoptr(GArray) spins = recording_covered(analysis->recording, analysis->process_id,
                                                SOURCE_LOCKS, EVIDENCE_LOWER_BOUND, NULL);
    g_autoptr(GArray) sleeps = recording_covered(analysis->recording, analysis->process_id,
                                                 SOURCE_SWITCH_STACKS, EVIDENCE_LOWER_BOUND, NULL);
    g_autoptr(GArray) both = spans_intersect(spins, sleeps);
    if (decision.outcome == OUTCOME_CLEAR && both->len == 0)
        return undecided("%s, but some kinds of lock could not be examined; record as root",
                         decision.reason);
    return if_well_covered(decision, analysis, &(struct knowledge){both, EVIDENCE_SAMPLED});
}

static struct decision decide_memory(G_GNUC_UNUSED const struct condition *condition,
                                     struct analysis *analysis)
{
    const struct memory *memory = memory_of(analysis);
    for (guint i = 0; i < memory->episodes->len; i++) {
        const struct memory_episode *episode =
            &g_array_index(memory->episodes, struct memory_episode, i);
        if (episode->verdict != VERDICT_UNKNOWN && episode->verdict != VERDICT_QUIET)
            return decided(OUTCOME_HOLDS, episode->span, "memory was slow for %s, from %s",
                           words_duration(span_length(episode->span)).text,
                           instant(analysis, episode->span.start_ns).text);
    }
    if (memory->verdict == VERDICT_UNKNOWN)
        return undecided("%c%.*s", g_ascii_tolower(*memory->why_unknown),
                         (int)strlen(memory->why_unknown) - 2,
                         memory->why_unknown + 1); // as a clause
    return decided(OUTCOME_CLEAR, (struct span){0}, "memory was not slow");
}

// "0.5" or "50%".
static bool parse_share(const char *what, const char *text, double *share, GError **error)
{
    char *end;
    *share = g_ascii_strtod(text, &end);
    bool plain = end > text && end == text + strspn(text, "0123456789.");
    *share /= *end == '%' ? 100 : 1;
    if (plain && !end[*end == '%'] && *share <= 1)
        return true;
    return stall_fail(error, STALL_ERROR_USAGE,
                      "%s: '%s' is not a share from 0 to 1, or from 0%% to 100%%", what, text);
}

static bool parse_mmu(struct condition *condition, const char *what, const char *arguments,
                      GError **error)
{
    g_auto(GStrv) parts = g_strsplit(arguments, ",", 2);
    int curve = CURVE_RUNTIME;
    if (!command_duration(what, parts[0], &condition->duration_ns, error) ||
        (parts[1] && !command_choice(what, parts[1], curve_names, &curve, error)))
        return false;
    condition->curve = curve;
    return condition->duration_ns > 0 ||
           stall_fail(error, STALL_ERROR_USAGE, "%s: a window must be longer than 0", what);
}

// `bare` has no spaces.
static bool parse(struct condition *condition, const char *what, const char *bare, GError **error)
{
    if (g_str_equal(bare, "memory")) {
        condition->decide = decide_memory;
        return true;
    }
    g_autoptr(GRegex) form =
        g_regex_new("^(?:(pause|convoy)>|mmu\\(([^()]+)\\)<)(=?)(.+)$", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, bare, 0, &match))
        return stall_fail(error, STALL_ERROR_USAGE,
                          "%s: '%s' is not a condition; write, in quotes, 'pause>50ms', "
                          "'mmu(100ms)<0.5', 'mmu(10ms,stw)<0.5', 'convoy>20%%' or 'memory'",
                          what, condition->text);
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    const char *subject = parts[1], *arguments = parts[2], *limit = parts[4];
    condition->or_equal = *parts[3];
    if (g_str_equal(subject, "pause")) {
        condition->decide = decide_pause;
        return command_duration(what, limit, &condition->duration_ns, error);
    }
    condition->decide = *subject ? decide_convoy : decide_mmu;
    return (*subject || parse_mmu(condition, what, arguments, error)) &&
           parse_share(what, limit, &condition->share, error);
}

struct condition *condition_parse(const char *what, const char *text, GError **error)
{
    g_autoptr(Condition) condition = g_new0(struct condition, 1);
    condition->text = g_strdup(text);
    g_autoptr(GString) bare = g_string_new(text);
    g_string_replace(bare, " ", "", 0);
    return parse(condition, what, bare->str, error) ? g_steal_pointer(&condition) : NULL;
}

void condition_free(struct condition *condition)
{
    if (condition)
        g_free(condition->text);
    g_free(condition);
}

const char *condition_text(const struct condition *condition)
{
    return condition->text;
}

// Whether a process has nothing to do with the condition, as a shell or a load generator has
// nothing to do with pauses. One that runs a runtime whose pauses went unseen has.
static bool is_bystander(struct analysis *analysis, const struct decision *decision)
{
    return decision->lacks_source &&
           (!analysis->recording->processes[analysis->process_id].runtime ||
            timeline_of(analysis)->pauses.covered->len > 0);
}

static int64_t cpu_of(const struct process_time *time)
{
    return MAX(time->cpu_ns, time->sampled_ns);
}

// Whether a process that could not be examined is too busy for another's answer to cover it, as a
// service is beside its load generator.
static bool spoils(const struct decision *answer, const struct process_time *answerer,
                   const struct decision *decision, const struct process_time *process)
{
    return answer->outcome == OUTCOME_CLEAR && decision->lacks_source && cpu_of(process) > 0 &&
           cpu_of(process) >= CONDITION_PEER_SHARE * cpu_of(answerer);
}

struct decision condition_decide(const struct condition *condition,
                                 const struct recording *recording,
                                 const struct analysis_options *options)
{
    g_autoptr(RowIndex) index = row_index_new(recording);
    g_autoptr(GArray) processes = overview_processes(index, options->pid);
    // Memory is the machine's, and the same for every process.
    guint count = condition->decide == decide_memory ? MIN(processes->len, 1) : processes->len;
    struct decision result = undecided("the recording has no process in that range");
    int64_t pid = NONE;
    const struct process_time *answerer = NULL; // the first that is no bystander
    for (guint i = 0; i < count && result.outcome != OUTCOME_HOLDS; i++) {
        const struct process_time *process = &g_array_index(processes, struct process_time, i);
        g_autoptr(Analysis) analysis = analysis_new(index, options, process->process_id);
        struct decision decision = condition->decide(condition, analysis);
        bool answers = !is_bystander(analysis, &decision) &&
                       (!answerer || spoils(&result, answerer, &decision, process));
        if (i == 0 || answers || decision.outcome == OUTCOME_HOLDS) {
            result = decision;
            pid = recording->processes[process->process_id].pid;
        }
        if (answers && !answerer)
            answerer = process;
    }
    if (count < 2 || !answerer || pid == NONE)
        return result;
    return decided(result.outcome, result.where, "process %" G_GINT64_FORMAT ": %s", pid,
                   result.reason);
}

int64_t condition_window_ns(const struct condition *condition)
{
    return condition->decide == decide_mmu ? condition->duration_ns : 0;
}
