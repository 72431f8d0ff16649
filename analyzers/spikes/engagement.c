#include "analyzers/spikes/engagement.h"

#include "analyzers/ranges.h"
#include "analyzers/spikes/slow_requests.h"
#include "analyzers/spikes/turns.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/timeline.h"
#include "analyzers/timeline/waited_on.h"

// A synchronous server may seem to pass on or overlap this share of its requests.
#define STRAY_SHARE 0.05

bool process_moves_tasks(const struct analysis *analysis, uint32_t process_id)
{
    struct rows rows = analysis->index->processes[process_id].processors;
    for (size_t i = 0; i < rows.count; i++)
        if (analysis->recording->processors[rows.at[i]].source == PROCESSORS_RUNTIME)
            return true;
    return false;
}

bool thread_has_home(struct analysis *analysis, uint32_t thread_id)
{
    enum duty duty = habit_of(analysis, thread_id)->duty;
    return duty == DUTY_LOOP || duty == DUTY_WORKER;
}

static GArray *spans_of(GHashTable *by_thread, uint32_t thread_id)
{
    GArray *spans = g_hash_table_lookup(by_thread, GUINT_TO_POINTER(thread_id));
    if (!spans)
        g_hash_table_insert(by_thread, GUINT_TO_POINTER(thread_id), spans = spans_new());
    return spans;
}

// Whether its threads are seen to keep each request from its read to its reply, one at a time.
static bool is_synchronous(struct analysis *process, const GArray *slow)
{
    g_autoptr(GHashTable) held =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    int64_t kept = 0, passed_on = 0, overlap_ns = 0, total_ns = 0;
    for (guint i = 0; i < slow->len; i++) {
        const struct slow_request *request = &g_array_index(slow, struct slow_request, i);
        if (request->reader_id && request->reader_id == request->sender_id &&
            request->read_ns != NONE)
            g_array_append_vals(spans_of(held, request->reader_id),
                                &(struct span){request->read_ns, request->span.end_ns}, 1);
        kept += request->sender_id && request->reader_id == request->sender_id;
        passed_on +=
            request->reader_id && request->sender_id && request->reader_id != request->sender_id;
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, held);
    for (GArray *spans; g_hash_table_iter_next(&each, NULL, (void **)&spans);) {
        int64_t summed_ns = spans_length(spans);
        spans_unite(spans);
        overlap_ns += summed_ns - spans_length(spans);
        total_ns += summed_ns;
    }
    return !process_moves_tasks(process, process->process_id) && kept >= PILE_LEAST &&
           passed_on <= STRAY_SHARE * kept && overlap_ns <= STRAY_SHARE * total_ns;
}

// A thread that waits in a poll may have put its request aside, however few it has.
static bool polls_at_home(struct analysis *process, uint32_t thread_id)
{
    uint32_t home_id = habit_of(process, thread_id)->home_stack_id;
    enum way way = waited_on_by_stack(process->recording, home_id).way;
    return way == WAY_EPOLL || way == WAY_POLL || way == WAY_UNKNOWN;
}

static bool stays_away(const struct lane *lane, struct span span)
{
    int64_t spare_ns = (int64_t)((1 - COINCIDENT_SHARE) * (double)span_length(span));
    const struct segment *segment;
    for (size_t i = lane_seek(lane, span.start_ns);
         spare_ns >= 0 && (segment = lane_segment(lane, i, span.end_ns)); i++)
        spare_ns -=
            segment_rests(segment) ? span_length(span_clip(segment_span(segment), span)) : 0;
    return spare_ns >= 0;
}

// A thread that takes one job at a time, and does not go home between two sends to one client, has
// that client's answer in hand.
static void add_gaps(GHashTable *work, struct analysis *process)
{
    const struct recording *recording = process->recording;
    for (size_t i = 0; i < recording->resumption_count; i++) {
        const struct resumption *row = &recording->resumptions[i];
        if (!row->sender_id || recording->threads[row->sender_id].process_id != process->process_id)
            continue;
        const struct lane *lane = timeline_lane(timeline_of(process), row->sender_id);
        struct span gap = span_clip((struct span){row->start_ns, row->end_ns}, recording->range);
        if (lane && !polls_at_home(process, row->sender_id) && stays_away(lane, gap))
            g_array_append_val(spans_of(work, row->sender_id), gap);
    }
}

// By thread id: the spans of its long turns, and of the requests that it kept to itself.
static void *work_run(struct analysis *process)
{
    GHashTable *work = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    const GArray *turns = turns_of(process)->list;
    for (guint i = 0; i < turns->len; i++) {
        const struct turn *turn = &g_array_index(turns, struct turn, i);
        g_array_append_vals(spans_of(work, turn->thread_id),
                            &(struct span){turn->start_ns, turn->end_ns}, 1);
    }
    if (!process_moves_tasks(process, process->process_id))
        add_gaps(work, process);
    const GArray *slow = slow_requests_of(process);
    if (!is_synchronous(process, slow))
        return work;
    for (guint i = 0; i < slow->len; i++) {
        const struct slow_request *request = &g_array_index(slow, struct slow_request, i);
        struct span kept = {MAX(request->read_ns, request->span.start_ns), request->span.end_ns};
        if (request->sender_id && !polls_at_home(process, request->sender_id))
            g_array_append_val(spans_of(work, request->sender_id), kept);
    }
    return work;
}

static void *engaged_run(G_GNUC_UNUSED struct analysis *all)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

const GArray *thread_engaged(struct analysis *analysis, uint32_t thread_id)
{
    static const struct analyzer engaged = {engaged_run, (GDestroyNotify)g_hash_table_unref},
                                 work = {work_run, (GDestroyNotify)g_hash_table_unref};
    GHashTable *by_thread = (GHashTable *)analysis_result(analysis->all, &engaged);
    GArray *spans = g_hash_table_lookup(by_thread, GUINT_TO_POINTER(thread_id));
    if (spans)
        return spans;
    g_hash_table_insert(by_thread, GUINT_TO_POINTER(thread_id), spans = spans_new());
    struct analysis *process =
        analysis_find(analysis->all, analysis->recording->threads[thread_id].process_id);
    const struct lane *lane = process ? timeline_lane(timeline_of(process), thread_id) : NULL;
    if (!lane)
        return spans;
    if (!thread_has_home(analysis, thread_id))
        return g_array_append_val(spans, lane->life);
    const GArray *own = g_hash_table_lookup((GHashTable *)analysis_result(process, &work),
                                            GUINT_TO_POINTER(thread_id));
    if (own)
        g_array_append_vals(spans, own->data, own->len);
    const struct segment *segment;
    for (size_t i = 0; (segment = lane_segment(lane, i, INT64_MAX)); i++)
        if (segment->activity == ACTIVITY_ASLEEP && !segment_rests(segment) && !segment->estimated)
            g_array_append_vals(spans, &(struct span){segment->start_ns, segment->end_ns}, 1);
    spans_unite(spans);
    return spans;
}

bool thread_awaits_work(struct analysis *analysis, uint32_t thread_id,
                        const struct segment *segment)
{
    int64_t middle_ns = segment->start_ns + span_length(segment_span(segment)) / 2;
    return segment->kind == KIND_IDLE && thread_has_home(analysis, thread_id) &&
           !(ranges_contain(thread_engaged(analysis, thread_id), middle_ns) &&
             waited_on(analysis->recording, segment).way == WAY_FUTEX);
}

unsigned crew_all_engaged(struct analysis *analysis, uint32_t thread_id, struct span span)
{
    const struct habit *habit = habit_of(analysis, thread_id);
    if (habit->duty != DUTY_WORKER)
        return 0;
    g_autoptr(GPtrArray) lanes = timeline_lanes_in(timeline_of(analysis->all), span);
    unsigned count = 0;
    for (guint i = 0; i < lanes->len; i++) {
        const struct lane *lane = lanes->pdata[i];
        if (habit_of(analysis, lane->thread_id)->crew != habit->crew)
            continue;
        if (2 * ranges_overlap(thread_engaged(analysis, lane->thread_id), span) <
            span_length(span_clip(span, lane->life)))
            return 0;
        count++;
    }
    return count;
}
