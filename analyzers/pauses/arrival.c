#include "analyzers/pauses/arrival.h"

#include "analyzers/ranges.h"
#include "analyzers/tally.h"
#include "analyzers/timeline/observed.h"

// A thread that the pause held is woken this soon after its end, even on a busy machine.
#define RESUME_SLACK_NS (20 * NS_PER_MS)
// How many segments before a pause's end are searched for a thread's usual sleeps.
enum { HABIT_SEGMENTS = 256 };

struct suspect {
    const struct recording *recording;
    const struct thread_rows *rows;
    const struct lane *lane;
    const struct stop *stop;
    GHashTable *parking; // a stack for each place in which a thread sleeps as the work begins
    bool misses_waits;   // some of its waits then may have been too short for a row
    bool probed;
    int64_t stopped_ns;
};

static bool has_role(const struct suspect *suspect, uint32_t stack_id, enum role role)
{
    return suspect->recording->stacks[stack_id].roles & ROLE_BIT(role);
}

bool sample_loops(const struct recording *recording, const struct sample *sample)
{
    // A collector's real work may lie deep under an idle frame, so only the leaf counts for that.
    const struct stack *stack = &recording->stacks[sample->stack_id];
    return sample->wait != WAIT_NONE || stack->roles & ROLE_BIT(ROLE_SPIN) ||
           recording->frames[stack->frame_id].roles & ROLE_BIT(ROLE_IDLE);
}

bool sample_spins(const struct recording *recording, const struct sample *sample)
{
    return sample_loops(recording, sample) ||
           recording->stacks[sample->stack_id].roles & ROLE_BIT(ROLE_SYNC);
}

// A hash of where a thread waits: the program's innermost function, its callers, and the function
// that it called. So a wait on a condition variable is one place, whether the thread sleeps there
// for the signal or for the mutex, and however many copies of the call the compiler made. 0 if the
// stack is cut short of that.
static size_t place_of(const struct recording *recording, uint32_t stack_id)
{
    const size_t factor = 1000003;
    uint32_t called = 0;
    for (uint32_t id = stack_id; id; id = recording->stacks[id].parent_id) {
        const struct frame *frame = &recording->frames[recording->stacks[id].frame_id];
        for (uint32_t i = 0; i < frame->name_count; i++) {
            uint32_t symbol_id = recording->frame_names[frame->first_name + i].symbol_id;
            size_t function = recording->symbols[symbol_id].canonical;
            if (symbol_is_own(recording, symbol_id))
                return (function * factor + called) * factor + recording->stacks[id].parent_id;
            called = function;
        }
    }
    uint32_t user_id = stack_in_user_space(recording, stack_id);
    bool has_callers = recording->stacks[user_id].parent_id;
    return has_callers && recording->stacks[stack_id].mark != STACK_CUT ? user_id : 0;
}

static bool is_parked(const struct suspect *suspect, uint32_t stack_id)
{
    return has_role(suspect, stack_id, ROLE_STOPPED) ||
           (!suspect->probed &&
            g_hash_table_contains(suspect->parking,
                                  GSIZE_TO_POINTER(place_of(suspect->recording, stack_id))));
}

static bool is_in_parking_function(const struct suspect *suspect, uint32_t stack_id)
{
    uint32_t site = stack_site(suspect->recording, stack_id);
    GHashTableIter each;
    g_hash_table_iter_init(&each, suspect->parking);
    for (void *parked; g_hash_table_iter_next(&each, NULL, &parked);)
        if (stack_site(suspect->recording, GPOINTER_TO_UINT(parked)) == site)
            return true;
    return false;
}

// The lane's sleep that covers most of `span`, or NULL.
static const struct segment *longest_sleep(const struct lane *lane, struct span span)
{
    const struct segment *segment, *longest = NULL;
    int64_t longest_ns = 0;
    for (size_t i = lane_seek(lane, span.start_ns); (segment = lane_segment(lane, i, span.end_ns));
         i++) {
        int64_t slept_ns = span_length(span_clip(segment_span(segment), span));
        if (segment->activity == ACTIVITY_ASLEEP && slept_ns > longest_ns) {
            longest = segment;
            longest_ns = slept_ns;
        }
    }
    return longest;
}

struct straggler arrival_describe(struct analysis *analysis, const struct lane *lane,
                                  struct span span)
{
    const struct recording *recording = analysis->recording;
    int64_t time_ns[ACTIVITY_ASLEEP + 1] = {0}, thawed_ns = span_length(span);
    const struct segment *segment;
    size_t first = lane_seek(lane, span.start_ns);
    for (size_t i = first; (segment = lane_segment(lane, i, span.end_ns)); i++) {
        int64_t length_ns = span_length(span_clip(segment_span(segment), span));
        if (segment->kind == KIND_FROZEN)
            thawed_ns -= length_ns;
        else
            time_ns[segment->activity] += length_ns;
    }

    struct straggler result = {lane->thread_id, ACTIVITY_RUNNING};
    for (enum activity activity = ACTIVITY_RUNNABLE; activity <= ACTIVITY_ASLEEP; activity++)
        if (time_ns[activity] > time_ns[result.activity])
            result.activity = activity;
    // Most of the span is then a gap in the lane, or of unknown activity.
    if (time_ns[result.activity] <= thawed_ns / 4)
        return (struct straggler){lane->thread_id};

    g_autoptr(Tally) stacks = tally_new();
    struct rows samples =
        row_index_within(recording, analysis->index->threads[lane->thread_id].clock_samples, span);
    for (size_t i = 0; result.activity == ACTIVITY_RUNNING && i < samples.count; i++) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        tally_add(stacks, stack_in_user_space(recording, sample->stack_id), sample->weight);
    }
    for (size_t i = first; (segment = lane_segment(lane, i, span.end_ns)); i++)
        if (result.activity != ACTIVITY_RUNNING && segment->activity == result.activity &&
            segment->kind != KIND_FROZEN)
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

// The last moment of `sync` at which the thread ran anything but a wait; NONE if it never did. A
// thread that has parked stays so, however often it is woken, until it is seen elsewhere.
static int64_t last_active(const struct suspect *suspect, struct span sync)
{
    struct rows samples = row_index_within(suspect->recording, suspect->rows->clock_samples, sync);
    const struct sample *all = suspect->recording->samples;
    int64_t active_ns = NONE;
    bool waiting = false;
    size_t slept_at = 0;
    size_t next = 0;
    const struct segment *segment;
    for (size_t i = lane_seek(suspect->lane, sync.start_ns);
         (segment = lane_segment(suspect->lane, i, sync.end_ns)); i++) {
        if (segment->activity != ACTIVITY_RUNNING) {
            bool sleeps_elsewhere = segment->activity == ACTIVITY_ASLEEP &&
                                    segment->kind != KIND_FROZEN &&
                                    span_length(segment_span(segment)) >= span_length(sync) / 10;
            waiting = is_parked(suspect, segment->stack_id) || (waiting && !sleeps_elsewhere);
            slept_at =
                sleeps_elsewhere ? place_of(suspect->recording, segment->stack_id) : slept_at;
            continue;
        }
        active_ns = waiting ? active_ns : MAX(segment->start_ns, sync.start_ns);
        for (; next < samples.count && all[samples.at[next]].time_ns <= segment->end_ns; next++) {
            const struct sample *sample = &all[samples.at[next]];
            // The way out of a wait of its own looks like waiting too.
            bool wakes = slept_at && place_of(suspect->recording, sample->stack_id) == slept_at;
            waiting = is_parked(suspect, sample->stack_id) ||
                      (sample_spins(suspect->recording, sample) && !wakes);
            active_ns = waiting ? active_ns : sample->time_ns;
        }
        active_ns = waiting ? active_ns : MIN(segment->end_ns, sync.end_ns);
    }
    return active_ns;
}

// Whether the thread has lately left a sleep at the same place with no pause's end to release it.
static bool is_usual_sleep(const struct suspect *suspect, const struct segment *sleep,
                           const GArray *stopped)
{
    const struct segment *first = (const struct segment *)suspect->lane->segments->data;
    size_t place = place_of(suspect->recording, sleep->stack_id);
    for (ptrdiff_t back = 1; back <= MIN(sleep - first, HABIT_SEGMENTS); back++) {
        const struct segment *earlier = sleep - back;
        if (earlier->activity == ACTIVITY_ASLEEP &&
            place_of(suspect->recording, earlier->stack_id) == place &&
            ranges_overlap(stopped, segment_span(earlier)) == 0)
            return true;
    }
    return false;
}

// A timer goes back to the sleep that it woke from, and so does a thread that had parked already.
// A straggler goes to a different one.
static enum proof judge_sleep(const struct suspect *suspect, const struct segment *sleep,
                              struct straggler before, const GArray *stopped)
{
    const struct stop *stop = suspect->stop;
    if (has_role(suspect, sleep->stack_id, ROLE_STOPPED))
        return PROOF_MARKED;
    if (sleep->end_ns > stop->end_ns + RESUME_SLACK_NS || sleep->end_ns < stop->sync.end_ns)
        return PROOF_NONE;
    size_t place = place_of(suspect->recording, sleep->stack_id);
    size_t place_before = place_of(suspect->recording, before.stack_id);
    if (before.activity == ACTIVITY_ASLEEP && place && place == place_before)
        return PROOF_NONE;
    // With no stacks to compare, a timer gives itself away by sleeping again and again.
    struct span late = {stop->sync.start_ns, suspect->stopped_ns};
    if (before.activity == ACTIVITY_ASLEEP && !(place && place_before) &&
        span_length(span_clip(segment_span(longest_sleep(suspect->lane, late)), late)) <
            span_length(late) / 2)
        return PROOF_NONE;
    if (!place)
        return PROOF_WEAK;
    return is_usual_sleep(suspect, sleep, stopped) ? PROOF_USUAL : PROOF_WAITED;
}

// Whether a thread that lost its CPU was where it had been, and so had only been preempted.
static bool carries_on(const struct suspect *suspect, const struct segment *queued,
                       struct straggler before)
{
    const struct recording *recording = suspect->recording;
    uint32_t site = stack_site(recording, before.stack_id);
    if (queued->stack_id && stack_site(recording, queued->stack_id) != site)
        return false;
    struct rows next = row_index_within(suspect->recording, suspect->rows->clock_samples,
                                        (struct span){suspect->stopped_ns + 1, INT64_MAX});
    return next.count > 0 && stack_site(recording, recording->samples[next.at[0]].stack_id) == site;
}

// Whether the thread ran on into the work phase and only then stopped, as one does that returns
// from native code. The sync phase had ended without it.
static bool stops_later(const struct suspect *suspect)
{
    const struct recording *recording = suspect->recording;
    struct span work = {suspect->stop->sync.end_ns + 1, suspect->stop->end_ns};
    if (probed_stop(suspect, work) != NONE)
        return true;

    size_t next = lane_seek(suspect->lane, suspect->stopped_ns), ran_on = 0;
    const struct segment *marked;
    while ((marked = lane_segment(suspect->lane, next, work.end_ns)) &&
           !has_role(suspect, marked->stack_id, ROLE_STOPPED))
        next++;
    work.end_ns = marked ? MAX(marked->start_ns, work.start_ns) : work.end_ns;
    struct rows samples = row_index_within(recording, suspect->rows->clock_samples, work);
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        if (has_role(suspect, sample->stack_id, ROLE_STOPPED))
            return ran_on > 1;
        ran_on += !sample_spins(recording, sample);
    }
    return marked && ran_on > 1;
}

// Whether the thread waited for the pause once it was no longer active.
static enum proof judge_wait(const struct suspect *suspect, struct straggler before,
                             const GArray *stopped)
{
    const struct recording *recording = suspect->recording;
    const struct stop *stop = suspect->stop;
    if (stops_later(suspect))
        return PROOF_NONE;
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
         (segment = lane_segment(suspect->lane, i, stop->end_ns)); i++) {
        if (segment->activity == ACTIVITY_ASLEEP)
            proof = MAX(proof, judge_sleep(suspect, segment, before, stopped));
        // The thread that it woke may take its CPU before it can go to sleep.
        if (segment->activity == ACTIVITY_RUNNABLE && segment->start_ns <= stop->sync.end_ns &&
            !carries_on(suspect, segment, before))
            proof = MAX(proof, PROOF_WEAK);
        if (segment->activity == ACTIVITY_RUNNABLE && is_parked(suspect, segment->stack_id) &&
            segment->end_ns > stop->sync.end_ns && !is_usual_sleep(suspect, segment, stopped))
            proof = MAX(proof, PROOF_WAITED);
    }
    return proof;
}

// A thread that sleeps at the runtime's bidding held nothing up, even if it woke just in time to
// stop.
static bool is_runtimes_sleep(const struct suspect *suspect, uint32_t stack_id)
{
    uint32_t site = stack_site(suspect->recording, stack_id);
    return is_parked(suspect, stack_id) || has_role(suspect, stack_id, ROLE_SPARE) ||
           (has_role(suspect, stack_id, ROLE_IDLE) &&
            (!symbol_is_own(suspect->recording, site) ||
             suspect->recording->symbols[site].roles & ROLE_BIT(ROLE_IDLE)));
}

// Whether a thread that is off the CPU may be taking or handing on the locks around a parking
// place. The function that parks may be the thread's whole loop, so its other doings do not count.
static bool is_in_handshake(const struct suspect *suspect, const struct segment *segment)
{
    const struct recording *recording = suspect->recording;
    if (!is_in_parking_function(suspect, segment->stack_id))
        return false;
    if (has_role(suspect, segment->stack_id, ROLE_LOCK) || is_parked(suspect, segment->stack_id))
        return true;
    if (segment > (const struct segment *)suspect->lane->segments->data &&
        segment->activity == ACTIVITY_RUNNABLE && segment[-1].activity == ACTIVITY_RUNNING) {
        uint32_t user_id = stack_in_user_space(recording, segment->stack_id);
        const struct frame *leaf = &recording->frames[recording->stacks[user_id].frame_id];
        return leaf->name_count &&
               !symbol_is_own(recording, recording->frame_names[leaf->first_name].symbol_id);
    }
    struct rows before = row_index_within(recording, suspect->rows->other_samples,
                                          (struct span){INT64_MIN, segment->start_ns + 1});
    return before.count && recording->samples[before.at[before.count - 1]].wait != WAIT_NONE;
}

static struct parked find_parked(const struct suspect *suspect, struct span sync)
{
    struct parked parked = {0};
    const struct segment *segment;
    for (size_t i = lane_seek(suspect->lane, sync.start_ns);
         (segment = lane_segment(suspect->lane, i, sync.end_ns)); i++) {
        struct span part = span_clip(segment_span(segment), sync);
        uint32_t site = stack_site(suspect->recording, segment->stack_id);
        if (segment->activity == ACTIVITY_RUNNING) {
            if (span_length(part) > TIE_NS)
                parked.site = 0;
        } else if (site && site != parked.site) {
            parked = (struct parked){is_in_handshake(suspect, segment) ? site : 0, part.start_ns};
        } else if (site && segment->activity == ACTIVITY_ASLEEP &&
                   !is_in_handshake(suspect, segment)) {
            parked.site = 0;
        }
    }
    return parked;
}

static bool was_outside(const struct suspect *suspect, struct span late)
{
    const struct segment *segment;
    for (size_t i = lane_seek(suspect->lane, late.start_ns);
         (segment = lane_segment(suspect->lane, i, late.end_ns)); i++)
        if (segment->activity == ACTIVITY_ASLEEP && segment->start_ns > late.start_ns &&
            has_role(suspect, segment->stack_id, ROLE_SPARE))
            return true;
    return false;
}

static int64_t find_turn(const struct suspect *suspect, struct straggler did)
{
    int64_t asked_ns = suspect->stop->sync.start_ns;
    const struct segment *segment =
        lane_segment(suspect->lane, lane_seek(suspect->lane, asked_ns), asked_ns + 1);
    if (!segment)
        return NONE;
    bool was_elsewhere =
        segment->activity == ACTIVITY_RUNNING
            ? did.activity == ACTIVITY_ASLEEP
            : segment->stack_id && stack_site(suspect->recording, segment->stack_id) !=
                                       stack_site(suspect->recording, did.stack_id);
    return was_elsewhere ? segment->end_ns : NONE;
}

// Its sleep as the work begins. Towards a pause's end, threads may have been let go already.
static const struct segment *parking_sleep(const struct lane *lane, const struct stop *stop)
{
    return longest_sleep(
        lane, (struct span){stop->sync.end_ns, MIN(stop->sync.end_ns + TIE_NS, stop->end_ns)});
}

// The long sleep that the thread left to stop at the end of `late`, doing little in between; or
// NULL.
static const struct segment *last_long_sleep(const struct lane *lane, struct span late)
{
    const struct segment *segment, *sleep = NULL;
    int64_t ran_ns = 0;
    for (size_t i = lane_seek(lane, late.start_ns); (segment = lane_segment(lane, i, late.end_ns));
         i++) {
        int64_t length_ns = span_length(span_clip(segment_span(segment), late));
        ran_ns += segment->activity == ACTIVITY_RUNNING ? length_ns : 0;
        if (segment->activity == ACTIVITY_ASLEEP && length_ns >= TIE_NS) {
            sleep = segment;
            ran_ns = 0;
        }
    }
    return ran_ns <= TIE_NS ? sleep : NULL;
}

static struct arrival examine(struct analysis *analysis, struct suspect *suspect, struct wake wake)
{
    bool is_waker = suspect->lane->thread_id == wake.thread_id;
    const struct timeline *timeline = timeline_observed(analysis);
    const struct lane *lane = suspect->lane;
    struct span sync = suspect->stop->sync;
    int64_t probed_ns = probed_stop(suspect, sync);
    suspect->probed = probed_ns != NONE;
    suspect->stopped_ns = suspect->probed ? probed_ns
                          : is_waker      ? wake.time_ns
                                          : last_active(suspect, sync);

    struct arrival arrival = {
        .probed = suspect->probed, .turned_ns = NONE, .stopped_ns = suspect->stopped_ns};
    if (!arrival.probed) {
        struct straggler all = arrival_describe(analysis, lane, sync);
        arrival.is_overdue =
            all.activity == ACTIVITY_RUNNABLE && has_role(suspect, all.stack_id, ROLE_STOPPED);
        arrival.parked = find_parked(suspect, sync);
    }
    // One that stopped in the first half did not make the sync long, nor one born in the second.
    if (arrival.stopped_ns < MAX(sync.start_ns, lane->life.start_ns) + span_length(sync) / 2)
        return arrival;

    struct span late = {sync.start_ns, arrival.stopped_ns};
    arrival.did = arrival_describe(analysis, lane, late);
    if (arrival.did.activity == ACTIVITY_ASLEEP && is_runtimes_sleep(suspect, arrival.did.stack_id))
        return arrival;
    arrival.was_outside = was_outside(suspect, late);
    arrival.turned_ns = find_turn(suspect, arrival.did);
    const struct segment *sleep = last_long_sleep(lane, late);
    arrival.had_slept = sleep != NULL;
    if (sleep && !is_waker) {
        const struct segment *parking = parking_sleep(lane, suspect->stop);
        arrival.is_blind = !place_of(suspect->recording, sleep->stack_id) ||
                           (parking ? !place_of(suspect->recording, parking->stack_id)
                                    : g_hash_table_size(suspect->parking) == 0);
    }
    arrival.proof =
        arrival.probed ? PROOF_MARKED : judge_wait(suspect, arrival.did, timeline->stopped);
    if (is_waker)
        arrival.proof = MAX(arrival.proof, PROOF_WAKER);
    // Where short waits have no rows, a thread may have stopped unseen, or gone on unseen.
    if (suspect->misses_waits && arrival.proof < PROOF_WAITED)
        arrival.proof = PROOF_NONE;
    return arrival;
}

GArray *arrivals_of(struct analysis *analysis, const struct stop *stop, struct wake wake)
{
    const struct recording *recording = analysis->recording;
    const struct timeline *timeline = timeline_observed(analysis);
    g_autoptr(GPtrArray) lanes = timeline_lanes_in(timeline, stop->sync);
    g_ptr_array_remove(lanes, (void *)timeline_lane(timeline, stop->thread_id));

    // The pause went ahead with a thread asleep there, so no other held it up by sleeping there.
    g_autoptr(GHashTable) parking = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < lanes->len; i++) {
        const struct segment *sleep = parking_sleep(lanes->pdata[i], stop);
        size_t place = sleep ? place_of(recording, sleep->stack_id) : 0;
        if (place)
            g_hash_table_insert(parking, GSIZE_TO_POINTER(place),
                                GUINT_TO_POINTER(sleep->stack_id));
    }

    bool misses_waits = knowledge_threshold_ns(analysis, stop_span(stop)) > 0;
    GArray *arrivals = g_array_sized_new(false, false, sizeof(struct arrival), lanes->len);
    for (guint i = 0; i < lanes->len; i++) {
        const struct lane *lane = lanes->pdata[i];
        struct suspect suspect = {recording, &analysis->index->threads[lane->thread_id],
                                  lane,      stop,
                                  parking,   misses_waits};
        struct arrival arrival = examine(analysis, &suspect, wake);
        g_array_append_val(arrivals, arrival);
    }
    return arrivals;
}
