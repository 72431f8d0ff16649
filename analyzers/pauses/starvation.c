#include "analyzers/pauses/starvation.h"

#include "analyzers/pauses/arrival.h"
#include "analyzers/timeline/observed.h"

// Spans that become sets, of the moments at which some thread is so.
struct moments {
    GArray *working;
    GArray *needed;  // runnable, with the pause's work to do
    GArray *queued;  // runnable, whatever for
    GArray *waiting; // the thread that began the pause is spinning
    GArray *throttled;
};

enum occupation { OCCUPATION_UNKNOWN, OCCUPATION_WORK, OCCUPATION_SPIN, OCCUPATION_ELSE };

struct look {
    struct analysis *analysis;
    struct bystanders *bystanders;
    const struct stop *stop;
    struct span part;
};

// Judges by the thread's nearest sample in the part.
static enum occupation occupation_at(const struct look *look, uint32_t thread_id, int64_t time_ns)
{
    const struct recording *recording = look->analysis->recording;
    struct rows samples = look->analysis->index->threads[thread_id].clock_samples;
    size_t next = row_index_seek(recording, samples, time_ns);
    const struct sample *nearest = NULL;
    for (size_t i = next ? next - 1 : 0; i <= next && i < samples.count; i++) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        if (span_contains(look->part, sample->time_ns) &&
            (!nearest || sample->time_ns - time_ns < time_ns - nearest->time_ns))
            nearest = sample;
    }
    if (!nearest)
        return OCCUPATION_UNKNOWN;
    if (sample_spins(recording, nearest))
        return OCCUPATION_SPIN;
    return bystanders_include(look->bystanders, look->stop, nearest) ? OCCUPATION_ELSE
                                                                     : OCCUPATION_WORK;
}

// A thread may turn from work to spinning as it runs, so a run is judged a sample period at a time.
static void add_run(const struct look *look, uint32_t thread_id, struct span run,
                    struct moments *moments)
{
    int64_t step_ns =
        MAX(timeline_observed(look->analysis)->period_ns, span_length(run) / 1000 + 1);
    for (int64_t start_ns = run.start_ns; start_ns < run.end_ns; start_ns += step_ns) {
        struct span span = {start_ns, MIN(start_ns + step_ns, run.end_ns)};
        enum occupation occupation =
            occupation_at(look, thread_id, start_ns + span_length(span) / 2);
        if (occupation == OCCUPATION_UNKNOWN || occupation == OCCUPATION_WORK)
            g_array_append_val(moments->working, span);
        else if (thread_id == look->stop->thread_id)
            g_array_append_val(moments->waiting, span);
    }
}

static void add_wait(const struct look *look, uint32_t thread_id, const struct segment *segment,
                     struct moments *moments)
{
    struct span span = span_clip(segment_span(segment), look->part);
    enum occupation occupation = occupation_at(look, thread_id, span.start_ns);
    // A collector that spins for other threads loses nothing, unless they stopped meanwhile.
    const struct stop *stop = look->stop;
    if (thread_id == stop->thread_id && occupation == OCCUPATION_SPIN &&
        segment->end_ns + TIE_NS < stop->sync.end_ns)
        return;
    if (thread_id == stop->thread_id || occupation == OCCUPATION_WORK)
        g_array_append_val(moments->needed, span);
    // The pause did not need one that was still queued when it ended.
    else if (occupation != OCCUPATION_ELSE && segment->end_ns <= look->stop->end_ns)
        g_array_append_val(moments->queued, span);
    if (segment->kind == KIND_THROTTLE)
        g_array_append_val(moments->throttled, span);
}

// Adds the segments of one activity.
static void add_lanes(const struct look *look, enum activity activity, struct moments *moments)
{
    g_autoptr(GPtrArray) lanes = timeline_lanes_in(timeline_observed(look->analysis), look->part);
    for (guint i = 0; i < lanes->len; i++) {
        const struct lane *lane = lanes->pdata[i];
        if (look->stop->scope == SCOPE_THREAD && lane->thread_id != look->stop->thread_id)
            continue;
        for (size_t j = lane_seek(lane, look->part.start_ns); j < lane->segments->len; j++) {
            const struct segment *segment = &g_array_index(lane->segments, struct segment, j);
            if (segment->start_ns >= look->part.end_ns)
                break;
            if (segment->activity == activity && activity == ACTIVITY_RUNNABLE)
                add_wait(look, lane->thread_id, segment, moments);
            else if (segment->activity == activity)
                add_run(look, lane->thread_id, span_clip(segment_span(segment), look->part),
                        moments);
        }
    }
}

struct starvation starvation_measure(struct analysis *analysis, struct bystanders *bystanders,
                                     const struct stop *stop, struct span part)
{
    // Until the last thread has stopped, nobody knows whom the pause needs.
    if (stop->sync_goes_on)
        return (struct starvation){0};
    const struct look look = {analysis, bystanders, stop, part};
    g_autoptr(GArray) working = spans_new();
    g_autoptr(GArray) needed = spans_new();
    g_autoptr(GArray) queued = spans_new();
    g_autoptr(GArray) waiting = spans_new();
    g_autoptr(GArray) throttled = spans_new();
    struct moments moments = {working, needed, queued, waiting, throttled};
    add_lanes(&look, ACTIVITY_RUNNABLE, &moments);
    if (needed->len == 0 && queued->len == 0)
        return (struct starvation){0};
    add_lanes(&look, ACTIVITY_RUNNING, &moments);

    // One that spins waits for another thread. One that sleeps may be waiting for a disk instead.
    spans_unite(queued);
    spans_unite(waiting);
    g_autoptr(GArray) awaited = spans_intersect(queued, waiting);
    g_array_append_vals(needed, awaited->data, awaited->len);
    spans_unite(needed);
    spans_unite(working);
    spans_unite(throttled);
    g_autoptr(GArray) starved = spans_subtract(needed, working);
    g_autoptr(GArray) by_quota = spans_intersect(starved, throttled);
    return (struct starvation){spans_length(starved), spans_length(by_quota)};
}
