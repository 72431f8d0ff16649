#include "tools/export/trace_spikes.h"

#include "analyzers/spikes/requests.h"
#include "analyzers/spikes/spikes.h"
#include "analyzers/spikes/telling_frames.h"
#include "analyzers/wording.h"

#define MOST_ROWS 32

// Slices of one track may not overlap, so those that do go to several.
struct rows_of_slices {
    struct trace_events *events;
    int64_t pid;
    const char *name;
    size_t count;
    struct trace_track tracks[MOST_ROWS];
    int64_t ends_ns[MOST_ROWS];
};

// For spans in the order of their starts. NULL if all the rows are taken then.
static const struct trace_track *take_row(struct rows_of_slices *rows, struct span span)
{
    size_t i = 0;
    while (i < rows->count && rows->ends_ns[i] > span.start_ns)
        i++;
    if (i == MOST_ROWS)
        return NULL;
    if (i == rows->count)
        rows->tracks[rows->count++] = trace_events_track(rows->events, rows->pid, NONE, rows->name);
    rows->ends_ns[i] = span.end_ns;
    return &rows->tracks[i];
}

static void put_step(struct trace_events *events, struct trace_track track,
                     struct analysis *subject, const struct path_step *step)
{
    const struct recording *recording = subject->recording;
    g_autofree char *name =
        g_strconcat(path_state_names[step->state], step->on ? ": " : NULL, step->on, NULL);
    g_autofree char *stack =
        step->stack_id ? words_stack(recording, frames_of_step(subject, step)) : NULL;
    trace_events_slice(events, track, name, (struct span){step->start_ns, step->end_ns},
                       json_pack("{so so so so}", "pid",
                                 value_integer(recording->processes[step->process_id].pid), "tid",
                                 value_integer(recording->threads[step->thread_id].tid), "thread",
                                 value_text(step->name), "stack", value_text(stack)));
}

static void put_spikes(struct rows_of_slices *rows, struct analysis *subject)
{
    const struct recording *recording = subject->recording;
    const GArray *spikes = spikes_of(subject)->list;
    for (guint i = 0; i < spikes->len; i++) {
        const struct spike *spike = &g_array_index(spikes, struct spike, i);
        const struct trace_track *track = take_row(rows, spike_span(spike));
        if (!track)
            continue;
        g_auto(Wording) cause = wording_of(recording, spike->process_id, spike->cause);
        trace_events_slice(rows->events, *track, "spike", spike_span(spike),
                           json_pack("{so ss so so}", "cause", value_text(cause.headline),
                                     "evidence", spike_evidence_names[spike->evidence], "requests",
                                     value_integer(spike->requests), "tid",
                                     value_integer(recording->threads[spike->thread_id].tid)));
        for (guint n = 0; n < spike->path->steps->len; n++)
            put_step(rows->events, *track, subject,
                     &g_array_index(spike->path->steps, struct path_step, n));
    }
}

static void put_slow_requests(struct rows_of_slices *rows, const struct recording *recording,
                              const GArray *slow)
{
    for (guint i = 0; i < slow->len; i++) {
        const struct slow_request *request = &g_array_index(slow, struct slow_request, i);
        const struct trace_track *track = take_row(rows, request->span);
        int64_t unread_ns =
            request->read_ns == NONE ? NONE : request->read_ns - request->span.start_ns;
        if (track)
            trace_events_slice(
                rows->events, *track, "request", request->span,
                json_pack("{so ss so so}", "listener",
                          value_text(recording->resources[request->listener_id].name), "outcome",
                          request_outcome_names[request->outcome], "unread_ns",
                          value_integer(unread_ns), "tid",
                          value_integer(recording->threads[request->sender_id].tid)));
    }
}

static void put_latency(struct trace_events *events, const struct recording *recording,
                        const struct requests *requests, int64_t pid)
{
    g_autoptr(GArray) intervals = requests_intervals(recording);
    for (guint i = 0; i < intervals->len; i++) {
        struct span interval = g_array_index(intervals, struct span, i);
        struct latency latency = requests_latency(requests, recording, interval);
        int64_t time_ns = MAX(interval.start_ns, recording->range.start_ns);
        if (latency.p50_ns != NONE)
            trace_events_counter(events, pid, "request p50 (ns)", time_ns, (double)latency.p50_ns);
        if (latency.p99_ns != NONE)
            trace_events_counter(events, pid, "request p99 (ns)", time_ns, (double)latency.p99_ns);
    }
}

void trace_spikes(struct trace_events *events, struct analysis *subject, int64_t pid)
{
    put_spikes(&(struct rows_of_slices){events, pid, "spikes"}, subject);
    const struct requests *requests = requests_of(subject);
    if (!requests)
        return;
    put_slow_requests(&(struct rows_of_slices){events, pid, "slow requests"}, subject->recording,
                      requests->slow);
    put_latency(events, subject->recording, requests, pid);
}
