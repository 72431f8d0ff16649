#include "analyzers/pictures/landmarks.h"
#include "analyzers/service.h"
#include "analyzers/spikes/requests.h"
#include "tools/render/pictures.h"
#include "tools/render/spike_outline.h"

// The longest few spikes have finer paths than the rest.
enum { FINE_SPIKES = 20, FINE_STEPS = 400, COARSE_STEPS = 40 };
// Past this, a spike's stack is left out, and only the words for it stay.
#define MOST_STACK_BYTES 400000

static json_t *latency_json(struct analysis *all, size_t most)
{
    const struct recording *recording = all->recording;
    const struct requests *requests = requests_of(all);
    g_autoptr(GArray) intervals = requests_intervals(recording);
    const struct span *each = (const struct span *)intervals->data;
    json_t *points = json_array();
    for (size_t i = 0, step = intervals->len / (most + 1) + 1; requests && i < intervals->len;
         i += step) {
        struct span span = {each[i].start_ns, each[MIN(i + step, intervals->len) - 1].end_ns};
        struct latency latency = requests_latency(requests, recording, span);
        // Of requests that were only counted, the limit of their bucket is no measurement.
        if (latency.timed_count == 0)
            latency.max_ns = NONE;
        span = span_clip(span, recording->range);
        json_array_append_new(
            points, json_pack("[oooooo]", value_integer(span.start_ns), value_integer(span.end_ns),
                              value_integer(latency.count), value_integer(latency.p50_ns),
                              value_integer(latency.p99_ns), value_integer(latency.max_ns)));
    }
    return points;
}

void pictures_add_spikes(json_t *document, struct analysis *analysis, size_t most_points,
                         double scale)
{
    if (analysis->options.pid == NONE)
        analysis = analysis->service->subject;
    g_autoptr(GPtrArray) spikes = spikes_longest(analysis, LANDMARK_SPIKES * scale);
    json_t *outlines = json_array();
    size_t stack_bytes = 0;
    for (guint i = 0; i < spikes->len; i++) {
        json_t *outline =
            spike_outline(analysis, spikes->pdata[i], i < FINE_SPIKES ? FINE_STEPS : COARSE_STEPS);
        stack_bytes += json_dumpb(json_object_get(outline, "stack"), NULL, 0, JSON_COMPACT);
        if ((double)stack_bytes > MOST_STACK_BYTES * scale)
            json_object_set_new(outline, "stack", json_null());
        json_array_append_new(outlines, outline);
    }
    json_object_update_new(document,
                           json_pack("{so so so}", "latency",
                                     latency_json(analysis->all, most_points), "spikes", outlines,
                                     "spike_count", value_integer(spikes_of(analysis)->list->len)));
}
