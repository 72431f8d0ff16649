#include "analyzers/stalls/queued.h"

#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/backlog.h"

bool segment_is_queued(const struct segment *segment)
{
    return segment->kind == KIND_RUNQUEUE && !(segment->kinds & KIND_BIT(KIND_IDLE)) &&
           (segment->estimated || span_length(segment_span(segment)) >= WAKE_LATENCY_NS);
}

static void add_felt(const struct analysis *analysis, const struct lane *lane,
                     const struct segment *segment, const struct felt *felt)
{
    const struct recording *recording = analysis->recording;
    const struct long_wait *wait = segment_wait(recording, segment);
    if (wait && wait->by_thread_id &&
        analysis_find(analysis, recording->threads[wait->by_thread_id].process_id))
        return;
    uint32_t rival_id = wait ? wait->by_outsider_id : 0;
    if (rival_id && recording->outsiders[rival_id].is_recorder > 0)
        return;
    struct span span = segment_span(segment);
    if (ranges_overlap(lane->stopped, span) < span_length(span)) {
        g_hash_table_add(felt->waits, (void *)segment);
        tally_add(felt->rivals, rival_id, span_length(span));
    }
    if (!rival_id)
        g_array_append_val(felt->spans, span);
}

void queued_find_felt(const struct analysis *analysis, const struct lane *lane,
                      const struct felt *felt)
{
    const struct segment *all = (const struct segment *)lane->segments->data;
    struct backlog backlog = {0};
    int64_t relief_ns = 0;
    for (size_t first = 0, end; first < lane->segments->len; first = end) {
        end = stretch_end(&all[first], all + lane->segments->len, 0) - all;
        int64_t queued_ns = 0, idle_ns = 0;
        for (size_t i = first; i < end; i++) {
            queued_ns += segment_is_queued(&all[i]) ? span_length(segment_span(&all[i])) : 0;
            idle_ns += backlog_relief_of(lane, &all[i], SPAN_ALL);
        }
        // Sleeps and waits alternate within a stretch, so only what is left of either counts.
        relief_ns += MAX(0, idle_ns - queued_ns);
        if (queued_ns <= idle_ns)
            continue;
        int64_t felt_ns = backlog_add(&backlog, relief_ns, queued_ns - idle_ns, false);
        relief_ns = 0;
        for (size_t i = end; felt_ns > 0 && i-- > 0;)
            if (segment_is_queued(&all[i])) {
                felt_ns -= span_length(segment_span(&all[i]));
                add_felt(analysis, lane, &all[i], felt);
            }
    }
}

double share_without_switches(const struct timeline *timeline, struct span poll)
{
    struct span part = span_clip(poll, timeline->span);
    int64_t blind_ns =
        span_length(part) - ranges_overlap(timeline->known[KIND_WORKING].covered, part);
    return blind_ns > span_length(part) / 2 ? (double)blind_ns / span_length(poll) : 0;
}

struct polled queued_by_polls(struct analysis *analysis, uint32_t thread_id, GArray *spans)
{
    const struct timeline *timeline = timeline_of(analysis);
    struct rows rows = analysis->index->threads[thread_id].thread_times;
    struct polled polled = {0};
    struct backlog backlog = {0};
    int64_t previous_ns = NONE;
    for (size_t i = 0; i < rows.count; i++) {
        const struct thread_time *row = &analysis->recording->thread_times[rows.at[i]];
        struct span poll = {row->start_ns, row->end_ns};
        double share = share_without_switches(timeline, poll);
        polled.cpu_ns += row->cpu_ns;
        if (share == 0)
            continue;
        int64_t ran_ns = (int64_t)(row->cpu_ns * share),
                queued_ns = (int64_t)(row->runqueue_ns * share);
        polled.ran_ns += ran_ns;
        polled.queued_ns += queued_ns;

        // How often it slept is unknown, so all of its sleep counts. Sleeps and waits alternate
        // within a poll, so only what is left of either does.
        int64_t since_ns = previous_ns == NONE ? poll.start_ns : previous_ns;
        int64_t asleep_ns = MAX(0, poll.end_ns - since_ns - ran_ns - queued_ns);
        previous_ns = poll.end_ns;
        int64_t felt_ns = backlog_add(&backlog, MAX(0, asleep_ns - queued_ns),
                                      MAX(0, queued_ns - asleep_ns), false);
        polled.felt_ns += felt_ns;
        if (felt_ns > 0)
            g_array_append_val(spans, poll);
    }
    return polled;
}
