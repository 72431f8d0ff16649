#include "analyzers/pauses/straggler.h"

#include "analyzers/tally.h"

// A thread that the pause held is woken this soon after its end, even on a busy machine.
#define RESUME_SLACK_NS (20 * NS_PER_MS)

// How well a thread is shown to have stopped for the pause.
enum proof {
    PROOF_NONE,
    PROOF_WEAK,   // it left its CPU at the right time, for all that we know by chance
    PROOF_WAITED, // it waited through the work phase, and resumed after it
    PROOF_MARKED, // a probe or frame that the runtime file names says so
};

struct suspect {
    const struct recording *recording;
    const struct thread_rows *rows;
    const struct lane *lane;
    enum proof proof;
    int64_t stopped_ns;
    bool probed; // a probe saw it stop
};

bool sample_spins(const struct recording *recording, const struct sample *sample)
{
    // A collector's real work may lie deep under an idle frame, so only the leaf counts for that.
    const struct stack *stack = &recording->stacks[sample->stack_id];
    return sample->wait != WAIT_NONE ||
           stack->roles & (ROLE_BIT(ROLE_SPIN) | ROLE_BIT(ROLE_SYNC)) ||
           recording->frames[stack->frame_id].roles & ROLE_BIT(ROLE_IDLE);
}

static bool has_role(const struct suspect *suspect, uint32_t stack_id, enum role role)
{
    return suspect->recording->stacks[stack_id].roles & ROLE_BIT(role);
}

static const struct segment *segment_at(const struct suspect *suspect, size_t i, int64_t before_ns)
{
    const GArray *segments = suspect->lane->segments;
    if (i >= segments->len || g_array_index(segments, struct segment, i).start_ns >= before_ns)
        return NULL;
    return &g_array_index(segments, struct segment, i);
}

// What the thread did for most of `span`.
static struct straggler describe(const struct suspect *suspect, struct span span)
{
    const struct recording *recording = suspect->recording;
    int64_t time_ns[ACTIVITY_ASLEEP + 1] = {0};
    const struct segment *segment;
    size_t first = lane_seek(suspect->lane, span.start_ns);
    for (size_t i = first; (segment = segment_at(suspect, i, span.end_ns)); i++)
        time_ns[segment->activity] += span_length(span_clip(segment_span(segment), span));

    struct straggler result = {suspect->lane->thread_id, ACTIVITY_RUNNING};
    for (enum activity activity = ACTIVITY_RUNNABLE; activity <= ACTIVITY_ASLEEP; activity++)
        if (time_ns[activity] > time_ns[result.activity])
            result.activity = activity;
    // Most of the span is then a gap in the lane, or of unknown activity.
    if (time_ns[result.activity] < span_length(span) / 4)
        return (struct straggler){suspect->lane->thread_id};

    g_autoptr(Tally) stacks = tally_new();
    struct rows samples = row_index_within(suspect->recording, suspect->rows->clock_samples, span);
    for (size_t i = 0; result.activity == ACTIVITY_RUNNING && i < samples.count; i++) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        tally_add(stacks, stack_in_user_space(recording, sample->stack_id), sample->weight);
    }
    for (size_t i = first; (segment = segment_at(suspect, i, span.end_ns)); i++)
        if (result.activity != ACTIVITY_RUNNING && segment->activity == result.activity)
            tally_add(stacks, stack_in_user_space(recording, segment->stack_id),
                      span_length(span_clip(segment_span(segment), span)));

    result.stack_id = tally_leader(stacks, recording).id;
    return result;
}

// When a probe first saw the thread stop in `sync`; NONE if none did.
static int64_t probed_stop(const struct suspect *suspect, struct span sync)
{
    sync.end_ns++;
    struct rows samples = row_index_within(suspect->recording, suspect->rows->other_samples, sync);
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &suspect->recording->samples[samples.at[i]];
        if (suspect->recording->events[sample->event_id].kind == EVENT_STOP)
            return sample->time_ns;
    }
    return NONE;
}

static bool sample_waits(const struct suspect *suspect, const struct sample *sample)
{
    return sample_spins(suspect->recording, sample) ||
           has_role(suspect, sample->stack_id, ROLE_STOPPED);
}

// The last moment of `sync` at which the thread ran anything but a wait; NONE if it never did.
static int64_t last_active(const struct suspect *suspect, struct span sync)
{
    struct rows samples = row_index_within(suspect->recording, suspect->rows->clock_samples, sync);
    const struct sample *all = suspect->recording->samples;
    int64_t active_ns = NONE;
    bool waiting = false;
    size_t next = 0;
    const struct segment *segment;
    for (size_t i = lane_seek(suspect->lane, sync.start_ns);
         (segment = segment_at(suspect, i, sync.end_ns)); i++) {
        if (segment->activity == ACTIVITY_ASLEEP)
            waiting = has_role(suspect, segment->stack_id, ROLE_STOPPED);
        if (segment->activity != ACTIVITY_RUNNING)
            continue;
        for (; next < samples.count && all[samples.at[next]].time_ns <= segment->end_ns; next++) {
            waiting = sample_waits(suspect, &all[samples.at[next]]);
            active_ns = waiting ? active_ns : all[samples.at[next]].time_ns;
        }
        active_ns = waiting ? active_ns : MIN(segment->end_ns, sync.end_ns);
    }
    return active_ns;
}

// A timer goes back to the sleep that it woke from, and a straggler to a different one.
static enum proof judge_sleep(const struct suspect *suspect, const struct stop *stop,
                              const struct segment *sleep, struct straggler before)
{
    if (has_role(suspect, sleep->stack_id, ROLE_STOPPED))
        return PROOF_MARKED;
    if (sleep->end_ns > stop->end_ns + RESUME_SLACK_NS || sleep->end_ns < stop->sync.end_ns)
        return PROOF_NONE;
    if (before.activity != ACTIVITY_ASLEEP)
        return PROOF_WAITED;
    if (sleep->stack_id && before.stack_id) {
        uint32_t stack_id = stack_in_user_space(suspect->recording, sleep->stack_id);
        return stack_id == before.stack_id ? PROOF_NONE : PROOF_WAITED;
    }
    // With no stacks to compare, a timer gives itself away by sleeping again and again, or for as
    // long as it did before.
    struct span sync = {stop->sync.start_ns, suspect->stopped_ns};
    const struct segment *segment;
    for (size_t i = lane_seek(suspect->lane, sync.start_ns);
         (segment = segment_at(suspect, i, sync.end_ns)); i++)
        if (segment->activity == ACTIVITY_ASLEEP &&
            span_length(span_clip(segment_span(segment), sync)) >= span_length(sync) / 2) {
            int64_t slept_ns = span_length(segment_span(segment));
            return llabs(span_length(segment_span(sleep)) - slept_ns) > slept_ns / 10 ? PROOF_WAITED
                                                                                      : PROOF_NONE;
        }
    return PROOF_NONE;
}

// Whether the thread's next sample finds it where it was, so that it had only been preempted.
static bool carries_on(const struct suspect *suspect, struct straggler before)
{
    const struct recording *recording = suspect->recording;
    struct rows next = row_index_within(suspect->recording, suspect->rows->clock_samples,
                                        (struct span){suspect->stopped_ns + 1, INT64_MAX});
    return next.count > 0 && stack_site(recording, recording->samples[next.at[0]].stack_id) ==
                                 stack_site(recording, before.stack_id);
}

// Whether the thread waited for the pause once it was no longer active.
static enum proof judge_wait(const struct suspect *suspect, const struct stop *stop,
                             struct straggler before)
{
    const struct recording *recording = suspect->recording;
    struct span after = {suspect->stopped_ns + 1, stop->end_ns};
    struct rows samples = row_index_within(suspect->recording, suspect->rows->clock_samples, after);
    enum proof proof = PROOF_NONE;
    size_t carried_on = 0;
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        if (has_role(suspect, sample->stack_id, ROLE_STOPPED))
            return PROOF_MARKED;
        if (sample_spins(recording, sample))
            proof = PROOF_WAITED;
        else if (stack_site(recording, sample->stack_id) == stack_site(recording, before.stack_id))
            carried_on++;
    }
    if (carried_on > 1)
        return PROOF_NONE;

    const struct segment *segment;
    for (size_t i = lane_seek(suspect->lane, suspect->stopped_ns);
         (segment = segment_at(suspect, i, stop->end_ns)); i++) {
        if (segment->activity == ACTIVITY_ASLEEP)
            proof = MAX(proof, judge_sleep(suspect, stop, segment, before));
        // The thread that it woke may take its CPU before it can go to sleep.
        if (segment->activity == ACTIVITY_RUNNABLE && segment->start_ns <= stop->sync.end_ns &&
            !carries_on(suspect, before))
            proof = MAX(proof, PROOF_WEAK);
    }
    return proof;
}

// A thread that sleeps at the runtime's bidding held nothing up, even if it woke just in time to
// stop.
static bool is_runtimes_sleep(const struct suspect *suspect, uint32_t stack_id)
{
    uint32_t site = stack_site(suspect->recording, stack_id);
    return has_role(suspect, stack_id, ROLE_STOPPED) || has_role(suspect, stack_id, ROLE_SPARE) ||
           (has_role(suspect, stack_id, ROLE_IDLE) &&
            (!symbol_is_own(suspect->recording, site) ||
             suspect->recording->symbols[site].roles & ROLE_BIT(ROLE_IDLE)));
}

static struct straggler examine(struct suspect *suspect, const struct stop *stop)
{
    struct span sync = stop->sync;
    int64_t probed_ns = probed_stop(suspect, sync);
    suspect->probed = probed_ns != NONE;
    suspect->stopped_ns = suspect->probed ? probed_ns : last_active(suspect, sync);
    // One that stopped in the first half did not make the sync long, nor one born in the second.
    int64_t born_ns = suspect->recording->threads[suspect->lane->thread_id].start_ns;
    if (suspect->stopped_ns < MAX(sync.start_ns, born_ns) + span_length(sync) / 2)
        return (struct straggler){0};

    struct straggler result = describe(suspect, (struct span){sync.start_ns, suspect->stopped_ns});
    if (result.activity != ACTIVITY_ASLEEP || !is_runtimes_sleep(suspect, result.stack_id))
        suspect->proof = suspect->probed ? PROOF_MARKED : judge_wait(suspect, stop, result);
    return result;
}

// Whether the thread's last sample in `span`, of the clock or of a switch, shows it in a waiting
// loop.
static bool ends_in_a_loop(const struct suspect *suspect, struct span span)
{
    const struct recording *recording = suspect->recording;
    const struct sample *last = NULL;
    const struct rows lists[] = {suspect->rows->clock_samples, suspect->rows->other_samples};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        struct rows rows = row_index_within(recording, lists[i], span);
        const struct sample *sample =
            rows.count ? &recording->samples[rows.at[rows.count - 1]] : NULL;
        if (sample && (!last || sample->time_ns > last->time_ns))
            last = sample;
    }
    return last && (last->wait == WAIT_SPIN || last->wait == WAIT_YIELD ||
                    last->wait == WAIT_POLL || has_role(suspect, last->stack_id, ROLE_SPIN));
}

// Whether the thread that began a pause waited for a CPU, without a break, for half of `sync`, when
// it may not yet have asked the others to stop. Once it spins for them, it has.
static bool was_kept_from_asking(const struct suspect *suspect, struct span sync)
{
    int64_t waited_ns = 0;
    const struct segment *segment;
    for (size_t i = lane_seek(suspect->lane, sync.start_ns);
         (segment = segment_at(suspect, i, sync.end_ns)); i++) {
        struct span part = span_clip(segment_span(segment), sync);
        waited_ns = segment->activity == ACTIVITY_RUNNABLE ? waited_ns + span_length(part) : 0;
        if (waited_ns >= span_length(sync) / 2)
            return !ends_in_a_loop(suspect,
                                   (struct span){sync.start_ns, part.end_ns - waited_ns + 1});
    }
    return false;
}

struct straggler straggler_find(struct analysis *analysis, const struct stop *stop)
{
    // The last to stop so far is not the last.
    if (stop->sync_goes_on)
        return (struct straggler){0};
    const struct timeline *timeline = timeline_of(analysis);
    struct suspect best = {0};
    struct straggler found = {0}, initiator = {0};
    size_t weak_count = 0;
    bool marks_needed = false, kept_off = false;
    for (size_t i = 0; i < timeline->lane_count; i++) {
        const struct lane *lane = &timeline->lanes[i];
        struct suspect suspect = {analysis->recording, &analysis->index->threads[lane->thread_id],
                                  lane};
        if (lane->thread_id == stop->thread_id) {
            initiator = describe(&suspect, stop->sync);
            kept_off = was_kept_from_asking(&suspect, stop->sync);
            continue;
        }
        struct straggler straggler = examine(&suspect, stop);
        weak_count += suspect.proof == PROOF_WEAK;
        // Where a probe sees threads stop, one that it did not see was not asked to.
        marks_needed |= suspect.probed;
        if (suspect.proof > best.proof || (suspect.proof && suspect.proof == best.proof &&
                                           suspect.stopped_ns > best.stopped_ns)) {
            best = suspect;
            found = straggler;
        }
    }
    // The sync would then have been long whenever the others had stopped.
    if (kept_off && (best.proof < PROOF_WAITED || found.activity != ACTIVITY_RUNNABLE))
        return (struct straggler){initiator.thread_id, ACTIVITY_RUNNABLE, initiator.stack_id};
    if (best.proof == PROOF_MARKED || (best.proof == PROOF_WAITED && !marks_needed))
        return found;
    // Every other thread may have stopped at once, with the one that asked left without a CPU.
    if (initiator.activity == ACTIVITY_RUNNABLE)
        return initiator;
    return weak_count == 1 && best.proof == PROOF_WEAK && !marks_needed ? found
                                                                        : (struct straggler){0};
}
