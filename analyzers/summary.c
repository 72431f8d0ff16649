#include "analyzers/summary.h"

#include "analyzers/timeline.h"

static int64_t length_in(const GArray *spans, struct span span)
{
    int64_t total_ns = 0;
    for (guint i = 0; i < spans->len; i++)
        total_ns += span_length(span_clip(span, g_array_index(spans, struct span, i)));
    return total_ns;
}

void summary_add(struct summary *summary, struct analysis *analysis, struct span span)
{
    const struct timeline *timeline = timeline_of(analysis);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        summary->known_ns[kind] =
            MAX(summary->known_ns[kind], length_in(timeline->known[kind].covered, span));
    summary->kind_ns[KIND_STW] += length_in(timeline->stopped, span);

    g_autoptr(GArray) segments = g_array_new(false, false, sizeof(struct segment));
    for (size_t i = 0; i < timeline->lane_count; i++) {
        timeline_segments(timeline, &timeline->lanes[i], span, segments);
        for (guint n = 0; n < segments->len; n++) {
            const struct segment *segment = &g_array_index(segments, struct segment, n);
            if (segment->kind != KIND_STW)
                summary->kind_ns[segment->kind] += span_length(segment_span(segment));
        }
    }
}
