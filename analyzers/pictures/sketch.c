#include "analyzers/pictures/sketch.h"

#include "analyzers/pictures/focus.h"
#include "analyzers/pictures/slices.h"
#include "analyzers/ranges.h"

#define LEAST_SLICES 16
// Time lost to a stall counts for this much more than working time in the choice of threads.
#define STALL_WEIGHT 100

struct candidate {
    const struct lane *lane;
    double interest;
};

static int by_interest(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    return (x->interest < y->interest) - (x->interest > y->interest);
}

static int by_thread(const void *a, const void *b)
{
    const struct lane *x = ((const struct candidate *)a)->lane;
    const struct lane *y = ((const struct candidate *)b)->lane;
    return (x->thread_id > y->thread_id) - (x->thread_id < y->thread_id);
}

// The lanes with a segment in `span`, most interesting first.
static GArray *rank_lanes(const struct timeline *timeline, struct span span)
{
    GArray *candidates = g_array_new(false, false, sizeof(struct candidate));
    for (size_t i = 0; i < timeline->lane_count; i++) {
        struct candidate candidate = {&timeline->lanes[i], 0};
        const GArray *segments = candidate.lane->segments;
        size_t first = lane_seek(candidate.lane, span.start_ns), at = first;
        for (; at < segments->len; at++) {
            const struct segment *segment = &g_array_index(segments, struct segment, at);
            int64_t ns = span_length(span_clip(segment_span(segment), span));
            if (ns == 0)
                break;
            if (segment->kind != KIND_IDLE)
                candidate.interest +=
                    (double)ns * (segment->kind == KIND_WORKING ? 1 : STALL_WEIGHT);
        }
        if (at > first)
            g_array_append_val(candidates, candidate);
    }
    g_array_sort(candidates, by_interest);
    return candidates;
}

static bool is_all_of(const struct piece *piece, enum kind kind)
{
    return piece->kind_ns[kind] == span_length(piece->span);
}

// Segments that begin in one slice share a piece, but one that is a slice long has its own. So do
// all if there are no `edges`. A stretch of estimated segments goes as one.
static void mix_segments(const GArray *segments, const GArray *edges, GArray *pieces)
{
    int64_t open_until_ns = INT64_MIN; // the last piece takes short segments that begin before this
    size_t slice = 0;
    const struct segment *all = (const struct segment *)segments->data;
    for (size_t i = 0, end; i < segments->len; i = end) {
        end = stretch_end(&all[i], all + segments->len, DATED_KINDS) - all;
        struct span span = {all[i].start_ns, all[end - 1].end_ns};
        bool alone = !edges;
        if (edges) {
            if (slices_at(edges, slice).end_ns <= span.start_ns)
                slice = slices_find(edges, span.start_ns);
            alone = span_length(span) >= span_length(slices_at(edges, slice)) ||
                    (slice + 2 < edges->len && span.end_ns >= slices_at(edges, slice + 1).end_ns);
        }
        struct piece *last =
            pieces->len ? &g_array_index(pieces, struct piece, pieces->len - 1) : NULL;
        bool continues = last && end == i + 1 && last->span.end_ns == span.start_ns &&
                         is_all_of(last, all[i].kind);
        bool mixes = last && !alone && span.start_ns < open_until_ns;
        if (!continues && !mixes) {
            g_array_append_vals(pieces, &(struct piece){.span = span}, 1);
            open_until_ns = alone ? INT64_MIN : slices_at(edges, slice).end_ns;
        }
        last = &g_array_index(pieces, struct piece, pieces->len - 1);
        last->span.end_ns = span.end_ns;
        for (size_t n = i; n < end; n++)
            last->kind_ns[all[n].kind] += span_length(segment_span(&all[n]));
    }
}

// Gives up, with false, as soon as there are more than `limit` pieces.
static bool fill_strips(GArray *strips, const GArray *lanes, struct span span, const GArray *edges,
                        size_t limit)
{
    g_autoptr(GArray) segments = segments_new();
    size_t count = 0;
    g_array_set_size(strips, 0);
    for (size_t i = 0; i < lanes->len && count <= limit; i++) {
        const struct lane *lane = g_array_index(lanes, struct candidate, i).lane;
        struct strip strip = {lane->thread_id, g_array_new(false, false, sizeof(struct piece))};
        lane_segments(lane, span, segments);
        mix_segments(segments, edges, strip.pieces);
        g_array_append_val(strips, strip);
        count += strip.pieces->len;
    }
    return count <= limit;
}

static size_t count_segments(const struct timeline *timeline, const GArray *lanes, struct span span)
{
    size_t count = 0;
    for (size_t i = 0; i < lanes->len; i++) {
        const struct lane *lane = g_array_index(lanes, struct candidate, i).lane;
        count += lane_seek(lane, span.end_ns) - lane_seek(lane, span.start_ns);
    }
    return count + timeline->stopped->len;
}

// At most how many more pieces a lane has if `span` is cut into `slices`. A segment of `even_ns`
// has a piece of its own anyway.
static size_t cost_in_lane(const struct lane *lane, struct span span, size_t slices,
                           int64_t even_ns)
{
    const struct segment *all = (const struct segment *)lane->segments->data;
    const struct segment *at = all + lane_seek(lane, span.start_ns),
                         *end = all + lane->segments->len;
    size_t count =
        2 * (ranges_seek(lane->stopped, span.end_ns) - ranges_seek(lane->stopped, span.start_ns));
    for (; at < end && at->start_ns < span.end_ns && count < 2 * slices;
         at = stretch_end(at, end, DATED_KINDS))
        count += at->estimated || span_length(segment_span(at)) < even_ns;
    return count ? MIN(count, 2 * slices) + 2 : 0;
}

// The landmarks that even slices would blur, and that `budget` pieces can show.
static GArray *affordable(const GArray *landmarks, const GArray *lanes, struct span span,
                          size_t budget)
{
    GArray *chosen = spans_new();
    int64_t even_ns = span_length(span) / (int64_t)(budget / MAX(lanes->len, 1) + 1);
    for (size_t i = 0; i < landmarks->len; i++) {
        struct span landmark = span_clip(g_array_index(landmarks, struct span, i), span);
        int64_t step_ns = slices_step_ns(landmark);
        if (span_length(landmark) == 0 || step_ns >= even_ns)
            continue;
        struct span around = focus_around(landmark);
        size_t cost = 0;
        for (size_t n = 0; n < lanes->len && cost <= budget; n++)
            cost += cost_in_lane(g_array_index(lanes, struct candidate, n).lane, around,
                                 span_length(around) / step_ns, 4 * even_ns);
        if (cost > budget)
            continue;
        budget -= cost;
        g_array_append_val(chosen, landmark);
    }
    return chosen;
}

static void sketch_lanes(GArray *strips, const struct timeline *timeline, const GArray *lanes,
                         struct span span, const GArray *landmarks, size_t limit)
{
    // Unmixed pieces are tried only where they are likely to fit, since they take much memory.
    if (count_segments(timeline, lanes, span) <= 4 * limit &&
        fill_strips(strips, lanes, span, NULL, limit))
        return;
    g_autoptr(GArray) chosen = affordable(landmarks, lanes, span, limit / 2);
    for (size_t count = limit / 2;; count = count * 2 / 3) {
        bool last = count <= LEAST_SLICES;
        g_autoptr(GArray) edges = slices_focused(span, MAX(count, 1), chosen);
        if (fill_strips(strips, lanes, span, edges, last ? SIZE_MAX : limit))
            return;
    }
}

static void clear_strip(void *strip)
{
    g_array_unref(((struct strip *)strip)->pieces);
}

struct sketch *sketch_new(const struct timeline *timeline, struct span span,
                          const GArray *landmarks, struct sketch_limits limits)
{
    struct sketch *sketch = g_new0(struct sketch, 1);
    sketch->strips = g_array_new(false, false, sizeof(struct strip));
    g_array_set_clear_func(sketch->strips, clear_strip);
    g_autoptr(GArray) lanes = rank_lanes(timeline, span);
    sketch->thread_count = lanes->len;
    g_array_set_size(lanes, MIN(lanes->len, limits.strips));
    g_array_sort(lanes, by_thread);
    sketch_lanes(sketch->strips, timeline, lanes, span, landmarks, limits.pieces);
    return sketch;
}

void sketch_free(struct sketch *sketch)
{
    if (!sketch)
        return;
    g_array_unref(sketch->strips);
    g_free(sketch);
}
