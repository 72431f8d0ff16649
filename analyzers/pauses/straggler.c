// The straggler is the last thread to stop. It must have stopped in the second half of the sync
// phase, and be shown to have stopped for the pause. The evidence is, best first:
// - A probe or a frame that the runtime file names marks its stop. If a probe saw any thread stop,
//   nothing weaker counts.
// - It woke the collector from its last wait for the others. That takes the bpf engine, and a
//   collector that sleeps.
// - It stopped as the collector's wait ended, waited through the work phase, and resumed after it.
//
// A thread that sleeps throughout, goes back to the sleep that it woke from, or never stops is not
// blamed. None is named if another is as likely, if the last one slept with no stack, or if the
// phase had not ended. On a busy machine the last to be seen stopping may not be the one that was
// waited for, and the checks below name none in those cases too. The straggler's state and stack
// are those in which it spent most of the phase.
#include "analyzers/pauses/straggler.h"

#include "analyzers/tally.h"
#include "analyzers/timeline/observed.h"

static const struct straggler unknown_but_starved = {.activity = ACTIVITY_RUNNABLE};

// Whether the thread's last sample in `span`, of the clock or of a switch, shows it in a waiting
// loop.
static bool ends_in_a_loop(const struct analysis *analysis, uint32_t thread_id, struct span span)
{
    const struct recording *recording = analysis->recording;
    const struct thread_rows *all = &analysis->index->threads[thread_id];
    const struct sample *last = NULL;
    const struct rows lists[] = {all->clock_samples, all->other_samples};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        struct rows rows = row_index_within(recording, lists[i], span);
        const struct sample *sample =
            rows.count ? &recording->samples[rows.at[rows.count - 1]] : NULL;
        if (sample && (!last || sample->time_ns > last->time_ns))
            last = sample;
    }
    return last &&
           (last->wait == WAIT_SPIN || last->wait == WAIT_YIELD || last->wait == WAIT_POLL ||
            recording->stacks[last->stack_id].roles & ROLE_BIT(ROLE_SPIN));
}

// Whether the thread that began a pause waited for a CPU, without a break, for half of `sync`, when
// it may not yet have asked the others to stop. Once it spins or sleeps for them, it has.
static bool was_kept_from_asking(const struct analysis *analysis, const struct lane *lane,
                                 struct span sync)
{
    int64_t waited_ns = 0;
    const struct segment *segment;
    for (size_t i = lane_seek(lane, sync.start_ns); (segment = lane_segment(lane, i, sync.end_ns));
         i++) {
        struct span part = span_clip(segment_span(segment), sync);
        if (segment->activity == ACTIVITY_ASLEEP && segment->start_ns >= sync.start_ns)
            return false;
        bool waits = segment->activity == ACTIVITY_RUNNABLE && !segment->estimated;
        waited_ns = waits ? waited_ns + span_length(part) : 0;
        if (waited_ns >= span_length(sync) / 2)
            return !ends_in_a_loop(analysis, lane->thread_id,
                                   (struct span){sync.start_ns, part.end_ns - waited_ns + 1});
    }
    return false;
}

// A collector that has been woken may wait for a CPU, and for a mutex that threads which had
// stopped already hand on. Only if it has no other kind of sleep are locks the way in which it
// stops them.
static struct wake hear(const struct analysis *analysis, const struct lane *lane, struct span sync)
{
    const struct segment *all = (const struct segment *)lane->segments->data;
    const struct stack *stacks = analysis->recording->stacks;
    size_t first = lane_seek(lane, sync.start_ns), end = first;
    bool sleeps_on_signal = false;
    for (; lane_segment(lane, end, sync.end_ns); end++)
        sleeps_on_signal |= all[end].activity == ACTIVITY_ASLEEP &&
                            !(stacks[all[end].stack_id].roles & ROLE_BIT(ROLE_LOCK));

    int64_t spent_ns = 0;
    for (size_t i = end; i-- > first;) {
        struct span part = span_clip(segment_span(&all[i]), sync);
        if (all[i].activity == ACTIVITY_RUNNABLE || all[i].kind == KIND_FROZEN ||
            (sleeps_on_signal && stacks[all[i].stack_id].roles & ROLE_BIT(ROLE_LOCK)))
            continue;
        bool sleeps = all[i].activity == ACTIVITY_ASLEEP;
        bool awaits_signal = sleeps && stacks[all[i].stack_id].roles & ROLE_BIT(ROLE_IDLE);
        spent_ns += span_length(part);
        if (spent_ns < TIE_NS && !awaits_signal)
            continue;
        const struct long_wait *wait = sleeps ? segment_wait(analysis->recording, &all[i]) : NULL;
        bool is_woken = wait && wait->end_ns == part.end_ns && wait->ended_by == ENDED_BY_TASK &&
                        (awaits_signal || span_length(part) >= TIE_NS);
        return (struct wake){part.end_ns, is_woken ? wait->by_thread_id : 0};
    }
    return (struct wake){first < end ? sync.start_ns : sync.end_ns};
}

// A sampled sync phase seems to end early if polls missed the collector's last sleep.
static bool may_go_on(const struct analysis *analysis, const struct timeline *timeline,
                      const struct lane *lane, const struct stop *stop)
{
    struct span next = {stop->sync.end_ns, timeline->span.end_ns};
    int64_t ran_ns = 0;
    const struct segment *segment;
    for (size_t i = lane_seek(lane, next.start_ns);
         ran_ns < timeline->period_ns && (segment = lane_segment(lane, i, next.end_ns)); i++) {
        int64_t length_ns = span_length(span_clip(segment_span(segment), next));
        bool may_sync = !segment->stack_id ||
                        analysis->recording->stacks[segment->stack_id].roles & ROLE_BIT(ROLE_SYNC);
        if (segment->activity == ACTIVITY_ASLEEP && may_sync && length_ns >= TIE_NS / 4)
            return true;
        ran_ns += segment->activity == ACTIVITY_RUNNING ? length_ns : 0;
    }
    return false;
}

// How well an arrival is shown to be the one that the pause waited for; 0 for not at all.
static enum proof standing(const struct arrival *arrival)
{
    if (arrival->proof >= PROOF_WAKER)
        return arrival->proof;
    return arrival->is_blind ? PROOF_NONE : MIN(arrival->proof, PROOF_WAITED);
}

// The last to stop among those that are best shown to have stopped; NULL if it may not have been.
static const struct arrival *choose(const GArray *arrivals)
{
    const struct arrival *all = (const struct arrival *)arrivals->data, *best = NULL;
    for (guint i = 0; i < arrivals->len; i++)
        if (standing(&all[i]) &&
            (!best || standing(&all[i]) > standing(best) ||
             (standing(&all[i]) == standing(best) && all[i].stopped_ns > best->stopped_ns)))
            best = &all[i];
    // More threads may arrive while a collector that has been woken waits for a CPU.
    for (guint i = 0; best && best->proof != PROOF_MARKED && i < arrivals->len; i++) {
        bool counts = all[i].proof >= (best->proof == PROOF_WAKER ? PROOF_WAITED : PROOF_USUAL);
        if (&all[i] != best && counts &&
            (best->proof <= PROOF_WEAK || all[i].stopped_ns > best->stopped_ns + TIE_NS))
            return NULL;
    }
    return best;
}

// Whether the collector waited for a CPU through half of `span`, and hardly ran in it.
static bool could_not_look(const struct lane *lane, struct span span)
{
    int64_t time_ns[ACTIVITY_ASLEEP + 1] = {0};
    const struct segment *segment;
    for (size_t i = lane_seek(lane, span.start_ns); (segment = lane_segment(lane, i, span.end_ns));
         i++)
        time_ns[segment->activity] += span_length(span_clip(segment_span(segment), span));
    return time_ns[ACTIVITY_RUNNING] < TIE_NS && time_ns[ACTIVITY_RUNNABLE] > span_length(span) / 2;
}

// Whether the sync may have lasted as long without `last`, or another thread came after it.
static bool is_in_doubt(const struct arrival *last, const GArray *arrivals,
                        const struct lane *collector)
{
    // No pause waits for a call made outside the runtime. But if the call began after the request,
    // the collector needs a CPU to notice that the thread has left.
    if (last->probed &&
        (last->was_outside ||
         (collector && last->turned_ns != NONE &&
          could_not_look(collector, (struct span){last->turned_ns, last->stopped_ns}))))
        return true;
    for (guint i = 0; i < arrivals->len; i++) {
        const struct arrival *rival = &g_array_index(arrivals, struct arrival, i);
        // One that comes by may stop in the place of the thread that was waited for.
        bool was_starved = rival->probed ? rival->did.activity == ACTIVITY_RUNNABLE &&
                                               rival->stopped_ns > last->stopped_ns - TIE_NS
                                         : rival->is_overdue;
        // The order in which threads get the locks around a parking place is not that of arrival.
        bool came_after = last->parked.site && rival->parked.site == last->parked.site &&
                          rival->parked.since_ns > last->parked.since_ns + TIE_NS;
        if (rival != last && (last->probed ? was_starved : came_after))
            return true;
    }
    return false;
}

struct straggler straggler_find(struct analysis *analysis, const struct stop *stop)
{
    const struct timeline *timeline = timeline_observed(analysis);
    const struct lane *collector = timeline_lane(timeline, stop->thread_id);
    // The last to stop so far is not the last.
    if (stop->sync_goes_on ||
        (stop->sampled && collector && may_go_on(analysis, timeline, collector, stop)))
        return (struct straggler){0};

    struct wake wake =
        collector ? hear(analysis, collector, stop->sync) : (struct wake){stop->sync.end_ns};
    g_autoptr(GArray) arrivals = arrivals_of(analysis, stop, wake);
    bool marks_needed = false, any_was_late = false;
    for (guint i = 0; i < arrivals->len; i++) {
        const struct arrival *arrival = &g_array_index(arrivals, struct arrival, i);
        // Where a probe sees threads stop, one that it did not see was not asked to.
        marks_needed |= arrival->probed;
        any_was_late |= arrival->proof >= PROOF_WAITED || arrival->had_slept;
    }
    const struct arrival *last = choose(arrivals);
    // If the collector waited on, it was for a thread that has been overlooked.
    int64_t slack_ns = MAX(TIE_NS + timeline->period_ns, span_length(stop->sync) / 10);
    if (last && last->proof != PROOF_MARKED &&
        (marks_needed || last->stopped_ns < wake.time_ns - slack_ns))
        last = NULL;
    struct straggler answer = last ? last->did : (struct straggler){0};
    if (last && is_in_doubt(last, arrivals, collector))
        answer = answer.activity == ACTIVITY_RUNNABLE ? unknown_but_starved : (struct straggler){0};
    // Samples do not show how long it had been waiting for the others before it lost its CPU.
    if (!collector || stop->sampled)
        return answer;

    struct straggler asker = arrival_describe(analysis, collector, stop->sync);
    bool is_sure = last && last->proof >= PROOF_WAITED;
    // The sync would then have been long whenever the others had stopped.
    if (was_kept_from_asking(analysis, collector, stop->sync))
        return is_sure && last->did.activity == ACTIVITY_RUNNABLE
                   ? unknown_but_starved
                   : (struct straggler){asker.thread_id, ACTIVITY_RUNNABLE, asker.stack_id};
    // Every other thread may have stopped at once, with the one that asked left without a CPU.
    if (!is_sure && !any_was_late && asker.activity == ACTIVITY_RUNNABLE &&
        knowledge_threshold_ns(analysis, stop->sync) <= TIE_NS)
        return asker;
    return answer;
}

GArray *straggler_suspects(struct analysis *analysis, const struct stop *stop)
{
    const struct recording *recording = analysis->recording;
    struct span lately = {stop->sync.start_ns + span_length(stop->sync) / 2, stop->sync.end_ns};
    g_autoptr(GPtrArray) lanes = timeline_lanes_in(timeline_observed(analysis), lately);
    GArray *suspects = g_array_new(false, false, sizeof(struct straggler));
    for (guint i = 0; i < lanes->len; i++) {
        const struct lane *lane = lanes->pdata[i];
        struct straggler doing = arrival_describe(analysis, lane, lately);
        if (lane->thread_id != stop->thread_id &&
            symbol_is_own(recording, stack_site(recording, doing.stack_id)) &&
            !(recording->stacks[doing.stack_id].roles & ROLE_BIT(ROLE_STOPPED)))
            g_array_append_val(suspects, doing);
    }
    return suspects;
}
