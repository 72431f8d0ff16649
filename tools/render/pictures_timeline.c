#include "analyzers/pauses/pauses.h"
#include "analyzers/pictures/peaks.h"
#include "analyzers/ranges.h"
#include "analyzers/service.h"
#include "analyzers/spikes/spikes.h"
#include "analyzers/wording.h"
#include "tools/render/bands.h"
#include "tools/render/pictures.h"

#include <math.h>

#define MOST_GAPS 200
#define MOST_CONVOYS 5
#define MOST_EPISODES 400

// [offset_ns, length_ns, kind, thousandths, kind, thousandths...]: as objects, pieces would take
// three times the room. A kind that is there at all has at least one thousandth.
static json_t *piece_json(const struct piece *piece, int64_t start_ns)
{
    int64_t length_ns = span_length(piece->span);
    json_t *value =
        json_pack("[II]", (json_int_t)(piece->span.start_ns - start_ns), (json_int_t)length_ns);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (piece->kind_ns[kind] > 0) {
            json_array_append_new(value, json_integer(kind));
            json_array_append_new(
                value, json_integer(MAX(1, llround(1000.0 * piece->kind_ns[kind] / length_ns))));
        }
    return value;
}

static json_t *threads_json(const struct recording *recording, const GArray *strips,
                            int64_t start_ns)
{
    json_t *threads = json_array();
    for (size_t i = 0; i < strips->len; i++) {
        const struct strip *strip = &g_array_index(strips, struct strip, i);
        const struct thread *thread = &recording->threads[strip->thread_id];
        json_t *pieces = json_array();
        for (size_t at = 0; at < strip->pieces->len; at++)
            json_array_append_new(
                pieces, piece_json(&g_array_index(strip->pieces, struct piece, at), start_ns));
        const struct process *process = &recording->processes[thread->process_id];
        json_array_append_new(
            threads, json_pack("{sI so so so so so}", "id", (json_int_t)strip->thread_id, "pid",
                               value_integer(process->pid), "process", value_text(process->name),
                               "tid", value_integer(thread->tid), "name", value_text(thread->name),
                               "pieces", pieces));
    }
    return threads;
}

static json_t *pauses_json(struct analysis *analysis, struct span span, const GArray *landmarks,
                           size_t limit)
{
    g_autoptr(GArray) peaks = peaks_find(timeline_of(analysis)->stops, span, landmarks, limit);
    json_t *pauses = json_array();
    for (size_t i = 0; i < peaks->len; i++) {
        struct peak peak = g_array_index(peaks, struct peak, i);
        const struct stop *stop = peak.stop;
        int64_t sync_ns = stop->sync.end_ns == NONE ? NONE : span_length(stop->sync);
        const struct straggler *late = pauses_straggler(analysis, stop);
        int64_t late_tid = late ? analysis->recording->threads[late->thread_id].tid : NONE;
        json_array_append_new(
            pauses,
            json_pack("{so so so so so ss so so}", "start_ns", value_integer(stop->start_ns),
                      "end_ns", value_integer(stop->end_ns), "sync_start_ns",
                      value_integer(stop->sync.start_ns), "sync_ns", value_integer(sync_ns),
                      "late_tid", value_integer(late_tid), "scope", scope_names[stop->scope],
                      "cause", value_text(stop->cause), "count", json_integer(peak.count)));
    }
    return pauses;
}

// The longest that touch `span`, longest first.
static json_t *spikes_json(struct analysis *subject, struct span span)
{
    json_t *list = json_array();
    g_autoptr(GPtrArray) spikes = spikes_longest(subject, SIZE_MAX);
    for (guint i = 0; i < spikes->len && json_array_size(list) < MOST_EPISODES; i++) {
        const struct spike *spike = spikes->pdata[i];
        if (span_length(span_clip(spike_span(spike), span)) == 0)
            continue;
        g_auto(Wording) cause = wording_of(subject->recording, spike->process_id, spike->cause);
        g_autofree char *text = g_strconcat(words_duration(span_length(spike_span(spike))).text,
                                            ": ", cause.headline, NULL);
        json_array_append_new(
            list, json_pack("{so so so}", "start_ns", value_integer(spike->start_ns), "end_ns",
                            value_integer(spike->end_ns), "text", value_text(text)));
    }
    return list;
}

// Where pauses would not have been seen. Too many gaps are joined with their neighbours.
static json_t *unwatched_json(const struct timeline *timeline, struct span span)
{
    g_autoptr(GArray) gaps = spans_new();
    ranges_gaps(timeline->pauses.covered, span, gaps);
    json_t *list = json_array();
    for (size_t i = 0, step = gaps->len / MOST_GAPS + 1; i < gaps->len; i += step) {
        int64_t start_ns = g_array_index(gaps, struct span, i).start_ns;
        int64_t end_ns = g_array_index(gaps, struct span, MIN(i + step, gaps->len) - 1).end_ns;
        json_array_append_new(list, json_pack("{so so}", "start_ns", value_integer(start_ns),
                                              "end_ns", value_integer(end_ns)));
    }
    return list;
}

json_t *pictures_threads(struct analysis *analysis, struct span span, const GArray *landmarks,
                         struct sketch_limits limits)
{
    struct analysis *subject = analysis->service->subject;
    span = span_clip(span, timeline_of(subject)->span);
    if (span_length(span) == 0)
        return json_null();
    g_autoptr(Sketch) sketch = sketch_new(timeline_of(subject), span, landmarks, limits);
    json_t *kinds = json_array();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        json_array_append_new(kinds, json_string(kind_names[kind]));
    const struct member members[] = {
        {"start_ns", value_integer(span.start_ns)},
        {"end_ns", value_integer(span.end_ns)},
        {"kinds", kinds},
        {"thread_count", json_integer(sketch->thread_count)},
        {"threads", threads_json(analysis->recording, sketch->strips, span.start_ns)},
        {"unwatched", unwatched_json(timeline_of(analysis), span)},
        {"bands", bands_json(subject, MOST_CONVOYS, MOST_EPISODES)},
    };
    return value_object(members, G_N_ELEMENTS(members));
}

json_t *pictures_timeline(struct analysis *analysis, struct span span, const GArray *landmarks,
                          struct timeline_limits limits)
{
    json_t *timeline = pictures_threads(analysis, span, landmarks, limits.threads);
    if (json_is_null(timeline))
        return timeline;
    struct analysis *subject = analysis->service->subject;
    span = span_clip(span, timeline_of(subject)->span);
    json_object_set_new(timeline, "pauses", pauses_json(analysis, span, landmarks, limits.pauses));
    json_object_set_new(timeline, "spikes", spikes_json(subject, span));
    return timeline;
}
