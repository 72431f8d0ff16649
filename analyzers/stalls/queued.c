#include "analyzers/stalls/queued.h"

#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/backlog.h"

bool segment_is_queued(const struct segment *segment)
{
    return segment->kind == KIND_RUNQUEUE && !(segment->kinds & KIND_BIT(KIND_IDLE)) &&
           span_length(segment_span(segment)) >= WAKE_LATENCY_NS;
}

void queued_find_felt(const struct lane *lane, GHashTable *felt, GArray *spans)
{
    const struct segment *all = (const struct segment *)lane->segments->data;
    struct backlog backlog = {0};
    int64_t previous_ns = INT64_MAX;
    for (size_t i = 0; i < lane->segments->len; i++) {
        if (!segment_is_queued(&all[i]))
            continue;
        int64_t relief_ns = backlog_relief(lane, (struct span){previous_ns, all[i].start_ns});
        previous_ns = all[i].end_ns;
        int64_t felt_ns =
            backlog_add(&backlog, relief_ns, span_length(segment_span(&all[i])), false);
        for (size_t j = i; felt_ns > 0; j--) {
            if (!segment_is_queued(&all[j]))
                continue;
            felt_ns -= span_length(segment_span(&all[j]));
            if (ranges_overlap(lane->stopped, segment_span(&all[j])) <
                span_length(segment_span(&all[j])))
                g_hash_table_add(felt, (void *)&all[j]);
            g_array_append_vals(spans, &(struct span){all[j].start_ns, all[j].end_ns}, 1);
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
