#include "analyzers/timeline/sampled_stops.h"

// A sleep this short, with no stack, is taken for a wait for a mutex that is being handed on.
#define HANDOVER_NS NS_PER_MS

// Whether a sampled sync phase goes on at `next`: a collector that is woken too early runs for a
// moment, unsampled, and sleeps again.
static bool resumes_sync(const struct analysis *analysis, const struct stop *open,
                         const struct segment *next)
{
    const struct recording *recording = analysis->recording;
    if (open->sync.end_ns != open->end_ns ||
        !(recording->stacks[next->stack_id].roles & ROLE_BIT(ROLE_SYNC)))
        return false;
    for (const struct segment *segment = next - 1; segment->end_ns > open->end_ns; segment--)
        if (segment->activity == ACTIVITY_UNKNOWN || segment->end_ns != segment[1].start_ns ||
            (segment->activity == ACTIVITY_ASLEEP &&
             (segment->stack_id || span_length(segment_span(segment)) >= HANDOVER_NS)))
            return false;
    struct rows samples = analysis->index->threads[open->thread_id].clock_samples;
    return row_index_within(recording, samples, (struct span){open->end_ns + 1, next->start_ns})
               .count == 0;
}

// Totals put a little sleep between any two samples.
static bool follows_closely(const struct stop *open, const struct segment *next)
{
    int64_t gap_ns = next->start_ns - open->end_ns;
    return gap_ns == 0 || (next[-1].estimated && gap_ns < span_length(segment_span(next)));
}

// Takes the sampled pauses that the layers left in a lane out of it, and adds them to `stops`.
static void lift_sampled_stops(struct lane *lane, const struct analysis *analysis, GArray *stops)
{
    const struct recording *recording = analysis->recording;
    struct stop *open = NULL;
    for (guint i = 0; i < lane->segments->len; i++) {
        struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        if (segment->kind != KIND_STW)
            continue;
        if (!open || (!follows_closely(open, segment) && !resumes_sync(analysis, open, segment))) {
            struct stop stop = {segment->start_ns, .sync = {NONE, NONE},
                                .thread_id = lane->thread_id, .stack_id = segment->stack_id,
                                .sampled = true};
            g_array_append_val(stops, stop);
            open = &g_array_index(stops, struct stop, stops->len - 1);
        }
        open->end_ns = segment->end_ns;
        if (recording->stacks[segment->stack_id].roles & ROLE_BIT(ROLE_SYNC))
            open->sync =
                (struct span){open->sync.end_ns == NONE ? segment->start_ns : open->sync.start_ns,
                              segment->end_ns};

        segment->kinds &= ~KIND_BIT(KIND_STW);
        if (!segment->kinds)
            segment->kinds =
                KIND_BIT(segment->activity == ACTIVITY_ASLEEP ? KIND_IDLE : KIND_WORKING);
        segment->kind = (uint8_t)__builtin_ctz(segment->kinds);
        lane->kinds |= segment->kinds;
    }
    lane->kinds &= ~KIND_BIT(KIND_STW);
}

void sampled_stops_lift(const struct analysis *analysis, struct lane *lanes, size_t lane_count,
                        GArray *stops)
{
    for (size_t i = 0; i < lane_count; i++)
        lift_sampled_stops(&lanes[i], analysis, stops);
    // A sample stands for the time up to it, and its pause must hold it, not the one before.
    for (guint i = 0; i < stops->len; i++) {
        struct stop *stop = &g_array_index(stops, struct stop, i);
        stop->start_ns++;
        stop->end_ns = MIN(stop->end_ns + 1, analysis_span(analysis).end_ns);
        if (stop->sync.end_ns != NONE)
            stop->sync =
                (struct span){stop->sync.start_ns + 1, MIN(stop->sync.end_ns + 1, stop->end_ns)};
    }
}
