#include "analyzers/timeline/lane.h"

#include "analyzers/ranges.h"

const char *const activity_names[] = {"unknown", "running", "runnable", "asleep", NULL};

GArray *segments_new(void)
{
    return g_array_new(false, false, sizeof(struct segment));
}

void segments_push(GArray *segments, struct segment segment)
{
    if (segment.end_ns <= segment.start_ns)
        return;
    segment.kind = (uint8_t)__builtin_ctz(segment.kinds);
    struct segment *last =
        segments->len ? &g_array_index(segments, struct segment, segments->len - 1) : NULL;
    if (last && last->end_ns == segment.start_ns && last->kinds == segment.kinds &&
        last->activity == segment.activity && last->stack_id == segment.stack_id &&
        last->lock == segment.lock && last->row == segment.row &&
        last->estimated == segment.estimated)
        last->end_ns = segment.end_ns;
    else
        g_array_append_val(segments, segment);
}

static struct segment combine(struct segment base, const struct segment *mark)
{
    // A frozen thread waits for nothing of its own, and one that was seen awake was not frozen.
    if (base.kind == KIND_FROZEN || mark->kind == KIND_FROZEN) {
        if (base.activity != ACTIVITY_RUNNING && base.activity != ACTIVITY_RUNNABLE)
            base = (struct segment){.stack_id = base.stack_id ? base.stack_id : mark->stack_id,
                                    .kinds = KIND_BIT(KIND_FROZEN),
                                    .activity = ACTIVITY_ASLEEP,
                                    .row = base.estimated ? 0 : base.row};
        return base;
    }
    if (base.activity == ACTIVITY_ASLEEP && mark->activity == ACTIVITY_RUNNING)
        return base;
    if (base.activity == ACTIVITY_ASLEEP)
        base.kinds &= ~PLAIN_SLEEP_KINDS;
    if (base.activity == ACTIVITY_UNKNOWN || mark->activity == ACTIVITY_RUNNABLE)
        base.activity = mark->activity;

    base.kinds |= mark->kinds;
    if (base.kinds != KIND_BIT(KIND_WORKING))
        base.kinds &= ~KIND_BIT(KIND_WORKING);
    bool wins = mark->kind < base.kind && base.activity != ACTIVITY_ASLEEP;
    if (mark->stack_id && (wins || !base.stack_id))
        base.stack_id = mark->stack_id;
    if (!base.lock)
        base.lock = mark->lock;
    return base;
}

void segments_overlay(GArray **segments, const GArray *marks)
{
    if (marks->len == 0)
        return;
    g_autoptr(GArray) bases = g_steal_pointer(segments);
    *segments = segments_new();
    static const struct segment never = {INT64_MAX, INT64_MAX};
    int64_t now_ns = INT64_MIN;
    for (guint b = 0, m = 0; b < bases->len || m < marks->len;) {
        const struct segment *base =
            b < bases->len ? &g_array_index(bases, struct segment, b) : &never;
        const struct segment *mark =
            m < marks->len ? &g_array_index(marks, struct segment, m) : &never;
        now_ns = MAX(now_ns, MIN(base->start_ns, mark->start_ns));
        bool in_base = base->start_ns <= now_ns, in_mark = mark->start_ns <= now_ns;

        struct segment piece = in_base && in_mark ? combine(*base, mark) : in_base ? *base : *mark;
        piece.start_ns = now_ns;
        piece.end_ns = now_ns =
            MIN(in_base ? base->end_ns : base->start_ns, in_mark ? mark->end_ns : mark->start_ns);
        segments_push(*segments, piece);
        b += base->end_ns <= now_ns;
        m += mark->end_ns <= now_ns;
    }
}

void segments_push_mark(GArray *marks, struct span bounds, struct segment mark)
{
    if (marks->len)
        bounds.start_ns = g_array_index(marks, struct segment, marks->len - 1).end_ns;
    mark.start_ns = MAX(mark.start_ns, bounds.start_ns);
    mark.end_ns = MIN(mark.end_ns, bounds.end_ns);
    segments_push(marks, mark);
}

void lane_segments(const struct lane *lane, struct span span, GArray *segments)
{
    g_array_set_size(segments, 0);
    span = span_clip(span, lane->life);
    if (span_length(span) == 0)
        return;
    g_autoptr(GArray) parts = spans_new();
    ranges_gaps(lane->stopped, span, parts);
    // An empty last part makes room for a pause that runs to the end.
    g_array_append_vals(parts, &(struct span){span.end_ns, span.end_ns}, 1);

    const struct segment *all = (const struct segment *)lane->segments->data;
    int64_t done_ns = span.start_ns;
    for (guint p = 0; p < parts->len; p++) {
        struct span part = g_array_index(parts, struct span, p);
        segments_push(segments,
                      (struct segment){done_ns, part.start_ns, .kinds = KIND_BIT(KIND_STW)});
        for (size_t i = lane_seek(lane, part.start_ns);
             i < lane->segments->len && all[i].start_ns < part.end_ns; i++) {
            struct segment segment = all[i];
            segment.start_ns = MAX(segment.start_ns, part.start_ns);
            segment.end_ns = MIN(segment.end_ns, part.end_ns);
            segments_push(segments, segment);
        }
        done_ns = part.end_ns;
    }
}

size_t lane_seek(const struct lane *lane, int64_t time_ns)
{
    return ranges_seek(lane->segments, time_ns);
}
