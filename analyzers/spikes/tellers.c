#include "analyzers/spikes/tellers.h"

#include "analyzers/convoys/convoys.h"
#include "analyzers/pauses/attribution.h"
#include "analyzers/ranges.h"

// The first that has a code like `pattern`, unless one's worst moment is in `span`.
static struct finding *find(const struct findings *verdict, const char *pattern,
                            uint32_t process_id, struct span span)
{
    struct finding *first = NULL;
    for (guint i = 0; i < verdict->list->len; i++) {
        struct finding *finding = &g_array_index(verdict->list, struct finding, i);
        if (!g_pattern_match_simple(pattern, finding->fact->code) ||
            (process_id && !ids_contain(finding->process_ids, process_id)))
            continue;
        if (span_length(span_clip(finding->worst, span)) > 0)
            return finding;
        first = first ? first : finding;
    }
    return first;
}

static struct finding *teller_of_pause(struct analysis *process, const struct findings *verdict,
                                       const struct stop *stop)
{
    const struct attribution *attribution = attribution_of(process);
    const struct starved_stop *starved = attribution_starved(attribution, stop);
    struct span span = stop_span(stop);
    bool is_starved = starved && 2 * starved->starvation.ns > span_length(span);
    const char *const patterns[] = {
        2 * ranges_overlap(attribution->frozen, span) > span_length(span) ? "frozen" : "",
        is_starved ? "*.pause" : "",
        is_starved ? "straggler.runnable" : "",
        attribution_late(attribution, stop) ? "straggler*" : "",
        "pause",
        "*.pause",
        "straggler*",
    };
    struct finding *found = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(patterns) && !found; i++)
        found = find(verdict, patterns[i], process->process_id, span);
    return found;
}

static bool is_for_a_lock(const struct hold *hold)
{
    return hold->kind == HOLD_LOCK || hold->kinds & (KIND_BIT(KIND_LOCK) | KIND_BIT(KIND_SPIN));
}

static bool waited_at(const struct convoy *convoy, uint32_t stack_id)
{
    for (guint i = 0; i < convoy->waits->len; i++)
        if (g_array_index(convoy->waits, struct lock_time, i).stack_id == stack_id)
            return true;
    return false;
}

// A convoy's finding has its worst episode, which tells it from those of other locks. A sleep that
// is not known to be for a lock has to be at the stack of one of its waiters.
struct finding *teller_of_lock(struct analysis *analysis, const struct findings *verdict,
                               const struct hold *hold, struct span span)
{
    const GArray *convoys = convoys_of(analysis);
    for (guint i = 0; i < convoys->len; i++) {
        const struct convoy *convoy = &g_array_index(convoys, struct convoy, i);
        if (2 * ranges_overlap(convoy->episodes, span) > span_length(span) &&
            (is_for_a_lock(hold) || (hold->stack_id && waited_at(convoy, hold->stack_id))))
            return find(verdict, "convoy*",
                        analysis->recording->threads[hold->thread_id].process_id, span);
    }
    return NULL;
}

struct finding *teller_of(struct analysis *analysis, const struct findings *verdict,
                          const struct blame *blame, struct span span)
{
    static const char *const chores[KIND_COUNT] = {[KIND_FAULT] = "fault",
                                                   [KIND_ASSIST] = "assist",
                                                   [KIND_SWEEP] = "sweep",
                                                   [KIND_LOCAL_GC] = "pause.*"};
    const struct hold *hold = &blame->own;
    uint32_t process_id = analysis->recording->threads[hold->thread_id].process_id;
    switch (hold->kind) {
    case HOLD_PAUSE:
        return teller_of_pause(analysis_find(analysis->all, hold->paused_id), verdict, hold->stop);
    case HOLD_FREEZE:
        return find(verdict, "frozen", process_id, span);
    case HOLD_QUOTA:
        return find(verdict, "throttle", 0, span);
    case HOLD_CPU:
        return find(verdict, "runqueue", 0, span);
    default:
        break;
    }
    if (is_for_a_lock(hold))
        return teller_of_lock(analysis, verdict, hold, span);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (chores[kind] && hold->kinds & KIND_BIT(kind))
            return find(verdict, chores[kind], process_id, span);
    return NULL;
}
