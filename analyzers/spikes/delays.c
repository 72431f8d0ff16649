#include "analyzers/spikes/delays.h"

#include "analyzers/ranges.h"
#include "analyzers/spikes/engagement.h"
#include "analyzers/spikes/requests.h"
#include "analyzers/spikes/turns.h"
#include "analyzers/stalls/freezes.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/throttled.h"
#include "analyzers/timeline/timeline.h"

struct gathering {
    struct analysis *analysis;
    const struct requests *requests; // may be NULL
    const GArray *turns;
    GHashTable *connections; // that have had a slow request so far
    struct delays *delays;
};

static struct span turn_span(const struct turn *turn)
{
    return (struct span){turn->start_ns, turn->end_ns};
}

static bool stands_out(int64_t length_ns, int64_t usual_ns)
{
    return length_ns >= SPIKE_LEAST_NS && length_ns / SPIKE_RATIO >= usual_ns;
}

static bool serves(const struct requests *requests, uint32_t thread_id)
{
    return g_array_binary_search(requests->servers, &thread_id, id_compare, NULL);
}

// Whether a request that it held up would have been seen.
static bool was_watched(const struct requests *requests, const struct delay *delay)
{
    if (!requests || delay->shown_by == SPIKE_REQUESTS)
        return requests;
    if (delay->shown_by == SPIKE_TURNS && requests->latency.count > 0 &&
        !serves(requests, delay->thread_id))
        return false;
    return ranges_overlap(requests->covered, delay->span) == span_length(delay->span);
}

static void add(const struct gathering *gathering, struct delay delay)
{
    struct span range = gathering->analysis->recording->range;
    delay.began_before |= delay.span.start_ns <= range.start_ns;
    delay.goes_on |= delay.span.end_ns >= range.end_ns;
    delay.span = span_clip(delay.span, range);
    delay.bound_ns = CLAMP(delay.bound_ns, delay.span.start_ns, delay.span.end_ns);
    delay.was_watched = was_watched(gathering->requests, &delay);
    if (span_length(delay.span) > 0)
        g_array_append_val(gathering->delays->list, delay);
}

// Where requests are answered, nobody is taken to wait for a thread that serves none. A few, such
// as an operator's, do not show that they are the program's work.
static bool is_waited_for(const struct gathering *gathering, const struct turn *turn)
{
    const struct analysis *analysis = gathering->analysis;
    if (process_moves_tasks(analysis, analysis->recording->threads[turn->thread_id].process_id))
        return false;
    return !gathering->requests || gathering->requests->latency.count < LEAST_TURNS ||
           serves(gathering->requests, turn->thread_id);
}

// For a request that nobody read: the thread whose turn filled most of its wait; 0 if none did. One
// that hangs may never have been seen to serve, and then a loop is likelier than a worker.
static uint32_t thread_that_hangs(const struct gathering *gathering, struct span span)
{
    uint32_t thread_id = 0;
    int best = 0;
    for (guint i = 0; i < gathering->turns->len; i++) {
        const struct turn *turn = &g_array_index(gathering->turns, struct turn, i);
        if (2 * span_length(span_clip(turn_span(turn), span)) <= span_length(span))
            continue;
        int rank = is_waited_for(gathering, turn) ? 3
                   : turn->duty == DUTY_LOOP
                       ? 2
                       : crew_all_engaged(gathering->analysis, turn->thread_id, span) > 1;
        thread_id = rank > best ? turn->thread_id : thread_id;
        best = MAX(best, rank);
    }
    return thread_id;
}

// The median is no yardstick for a stall that is so long that its own victims may have made it.
static bool fills_the_recording(const struct requests *requests, struct span span)
{
    return span_length(span) >=
           MAX(SPIKE_LEAST_NS, FILLING_SHARE * spans_length(requests->covered));
}

// Whether it would have been quick, but for a quota that held its whole process still.
static bool is_slow_by_quota(const struct analysis *analysis, uint32_t process_id, struct span span)
{
    int64_t held_ns = ranges_overlap(throttled_spans(analysis_find(analysis, process_id)), span);
    return span_length(span) - held_ns < MIN(held_ns, SPIKE_LEAST_NS);
}

// A long poll and a slow asynchronous handler look the same, but for their connection's habits. A
// runtime that moves its tasks hides its locks as well, and there a pile of requests tells too.
static enum asked asked(const struct gathering *gathering, const struct slow_request *request,
                        uint32_t process_id)
{
    bool is_first = g_hash_table_add(gathering->connections, (void *)&request->connection) ||
                    request->connection == NONE;
    bool is_answered = request->outcome == REQUEST_ANSWERED,
         is_usually_quick = request->quick_before >= SPIKE_RATIO;
    if (is_answered &&
        (is_usually_quick || is_slow_by_quota(gathering->analysis, process_id, request->span)))
        return ASKED_HARDLY;
    bool may_pile = is_answered ? is_first || request->quick_before > 0 : is_usually_quick;
    return may_pile && process_moves_tasks(gathering->analysis, process_id) ? ASKED_UNLESS_PILED
                                                                            : ASKED_PERHAPS;
}

static void add_request(const struct gathering *gathering, const struct slow_request *request,
                        uint32_t *hanging_id)
{
    struct analysis *analysis = gathering->analysis;
    struct span span = request->span;
    int64_t read_ns = request->read_ns == NONE ? span.start_ns : request->read_ns;
    bool mostly_unread = read_ns - span.start_ns >= span.end_ns - read_ns;
    uint32_t thread_id = request->reader_id && (mostly_unread || !request->sender_id)
                             ? request->reader_id
                             : request->sender_id;
    bool is_own = thread_id && (request->read_ns == NONE || thread_id == request->reader_id);
    if (!thread_id && mostly_unread) {
        const GArray *last = thread_engaged(analysis, *hanging_id);
        if (2 * ranges_overlap(last, span) <= span_length(span))
            *hanging_id = thread_that_hangs(gathering, span);
        thread_id = *hanging_id;
    }
    uint32_t process_id =
        thread_id ? analysis->recording->threads[thread_id].process_id : request->process_id;
    process_id = analysis_find(analysis, process_id) ? process_id : analysis->process_id;
    // A thread that only replied had the request in hand if it has turns to show for that.
    bool explains = thread_id && !process_moves_tasks(analysis, process_id) &&
                    (is_own || thread_has_home(analysis, thread_id));
    struct task_wait task = {0};
    task_wait_within(analysis_find(analysis, process_id), span, &task);
    add(gathering, (struct delay){span, SPIKE_REQUESTS, EVIDENCE_EXACT, process_id, thread_id,
                                  .bound_ns = is_own || mostly_unread ? read_ns : span.start_ns,
                                  .engaged = explains ? thread_engaged(analysis, thread_id) : NULL,
                                  .stands_out = stands_out(span_length(span), request->usual_ns) ||
                                                fills_the_recording(gathering->requests, span),
                                  .task = task, .asked = asked(gathering, request, process_id),
                                  .goes_on = request->outcome == REQUEST_WAITING});
}

// A worker's median turn is short if it is often woken for nothing, however long its jobs are.
static bool is_its_usual_work(const struct gathering *gathering, const struct turn *turn)
{
    const GArray *engaged = thread_engaged(gathering->analysis, turn->thread_id);
    const struct span *all = (const struct span *)engaged->data;
    size_t next = ranges_seek(engaged, turn->end_ns), first = next - MIN(next, SPIKE_RATIO),
           end = MIN(engaged->len, first + SPIKE_RATIO);
    if (end - first < 2)
        return false;
    struct span around = {all[first].start_ns, all[end - 1].end_ns};
    int64_t turn_ns = span_length(turn_span(turn));
    int64_t others_ns = ranges_overlap(engaged, around) - turn_ns;
    return others_ns >= FILLING_SHARE * (span_length(around) - turn_ns) &&
           !stands_out(turn_ns, others_ns / (int64_t)(end - first - 1));
}

static void add_turn(const struct gathering *gathering, const struct turn *turn)
{
    const struct recording *recording = gathering->analysis->recording;
    struct span span = turn_span(turn);
    if (!stands_out(span_length(span), turn->usual_ns) || !is_waited_for(gathering, turn))
        return;
    if (turn->duty == DUTY_WORKER && is_its_usual_work(gathering, turn))
        return;
    const GArray *covered = turns_of(gathering->analysis)->covered;
    bool is_cut = turn->evidence == EVIDENCE_LOWER_BOUND;
    add(gathering,
        (struct delay){
            span, SPIKE_TURNS, turn->evidence, recording->threads[turn->thread_id].process_id,
            turn->thread_id, span.end_ns, .stands_out = true,
            .is_of_worker = turn->duty == DUTY_WORKER,
            .began_before = is_cut && !ranges_contain(covered, span.start_ns - SPIKE_LEAST_NS),
            .goes_on = is_cut && !ranges_contain(covered, span.end_ns + SPIKE_LEAST_NS)});
}

static uint32_t first_thread_in(const struct timeline *timeline, struct span span)
{
    g_autoptr(GPtrArray) lanes = timeline_lanes_in(timeline, span);
    return lanes->len ? ((const struct lane *)lanes->pdata[0])->thread_id : 0;
}

// A freeze is written in pieces, so a recording that is still being made may lack the last.
static bool may_be_frozen_still(struct analysis *process, uint32_t thread_id, struct span freeze)
{
    const struct lane *lane = timeline_lane(timeline_of(process), thread_id);
    if (process->recording->header.complete || !lane)
        return false;
    const struct segment *segment;
    for (size_t i = lane_seek(lane, freeze.end_ns); (segment = lane_segment(lane, i, INT64_MAX));
         i++)
        if (segment->activity == ACTIVITY_RUNNING)
            return false;
    return true;
}

static void add_standstills(const struct gathering *gathering, struct analysis *process)
{
    const struct timeline *timeline = timeline_of(process);
    for (guint i = 0; i < timeline->stops->len; i++) {
        const struct stop *stop = &g_array_index(timeline->stops, struct stop, i);
        struct span span = stop_span(stop);
        if (stop->scope != SCOPE_PROCESS ||
            span_length(span) < timeline_surely_ns(timeline, stop->sampled, SPIKE_LEAST_NS))
            continue;
        add(gathering,
            (struct delay){span, SPIKE_PAUSE, timeline->pauses.evidence, process->process_id,
                           stop->thread_id ? stop->thread_id : first_thread_in(timeline, span),
                           span.end_ns, .stands_out = true, .began_before = stop->began_before,
                           .goes_on = stop->goes_on});
    }
    g_autoptr(GArray) freezes = freezes_of_all_threads(process, SPIKE_LEAST_NS);
    for (guint i = 0; i < freezes->len; i++) {
        struct span span = g_array_index(freezes, struct span, i);
        uint32_t thread_id = first_thread_in(timeline, span);
        add(gathering,
            (struct delay){span, SPIKE_FREEZE, timeline->known[KIND_FROZEN].evidence,
                           process->process_id, thread_id, span.end_ns, .stands_out = true,
                           .goes_on = may_be_frozen_still(process, thread_id, span)});
    }
}

static void cover(struct delays *delays, const GArray *spans)
{
    g_array_append_vals(delays->covered, spans->data, spans->len);
}

static void *delays_run(struct analysis *analysis)
{
    struct delays *delays = g_new(struct delays, 1);
    *delays = (struct delays){g_array_new(false, false, sizeof(struct delay)), spans_new()};
    if (!analysis->process_id || span_length(analysis->recording->range) == 0)
        return delays;
    const struct turns *turns = turns_of(analysis);
    g_autoptr(GHashTable) connections = g_hash_table_new(g_int64_hash, g_int64_equal);
    const struct gathering gathering = {analysis, requests_of(analysis), turns->list, connections,
                                        delays};
    for (guint i = 0; i < turns->list->len; i++)
        add_turn(&gathering, &g_array_index(turns->list, struct turn, i));
    uint32_t hanging_id = 0;
    for (guint i = 0; gathering.requests && i < gathering.requests->slow->len; i++)
        add_request(&gathering, &g_array_index(gathering.requests->slow, struct slow_request, i),
                    &hanging_id);
    for (guint i = 0; i < analysis->processes->len; i++)
        add_standstills(&gathering, analysis_process(analysis, i));

    cover(delays, turns->covered);
    g_autoptr(GArray) watched = analysis_covered(analysis, SOURCE_REQUESTS, EVIDENCE_LOWER_BOUND);
    cover(delays, watched);
    // A live program's pauses are all its spikes only if a blocked thread would have been seen too.
    const struct timeline *timeline = timeline_of(analysis);
    g_autoptr(GArray) paused =
        analysis_is_live(analysis)
            ? spans_intersect(timeline->pauses.covered, timeline->known[KIND_WORKING].covered)
            : g_array_ref(timeline->pauses.covered);
    cover(delays, paused);
    spans_unite(delays->covered);
    return delays;
}

static void delays_free(void *result)
{
    struct delays *delays = result;
    g_array_unref(delays->list);
    g_array_unref(delays->covered);
    g_free(delays);
}

const struct delays *delays_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {delays_run, delays_free};
    return analysis_result(analysis, &analyzer);
}
