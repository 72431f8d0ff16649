#include "analyzers/summary.h"

#include "analyzers/ranges.h"
#include "analyzers/timeline/timeline.h"

void summary_add(struct summary *summary, struct analysis *analysis, struct span span)
{
    const struct timeline *timeline = timeline_of(analysis);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        summary->known_ns[kind] =
            MAX(summary->known_ns[kind], ranges_overlap(timeline->known[kind].covered, span));
    summary->kind_ns[KIND_STW] += ranges_overlap(timeline->stopped, span);

    g_autoptr(GArray) segments = segments_new();
    g_autoptr(GPtrArray) lanes = timeline_lanes_in(timeline, span);
    for (guint i = 0; i < lanes->len; i++) {
        lane_segments(lanes->pdata[i], span, segments);
        for (guint n = 0; n < segments->len; n++) {
            const struct segment *segment = &g_array_index(segments, struct segment, n);
            if (segment->kind != KIND_STW)
                summary->kind_ns[segment->kind] += span_length(segment_span(segment));
        }
    }
}
