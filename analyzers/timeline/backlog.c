#include "analyzers/timeline/backlog.h"

#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"

int64_t backlog_add(struct backlog *backlog, int64_t relief_ns, int64_t wait_ns, bool coarse)
{
    backlog->level_ns -= relief_ns;
    if (backlog->level_ns <= 0)
        *backlog = (struct backlog){0};
    backlog->level_ns += wait_ns;
    backlog->pending_ns += wait_ns;
    // Past its peak the backlog is being worked off, and waits are ordinary ones again.
    if (backlog->level_ns < FELT_BACKLOG_NS * (coarse ? SAMPLED_STRETCH_PERIODS : 1) ||
        backlog->level_ns <= backlog->peak_ns)
        return 0;
    int64_t felt_ns = backlog->pending_ns;
    *backlog = (struct backlog){backlog->level_ns, backlog->level_ns};
    return felt_ns;
}

int64_t backlog_relief_of(const struct lane *lane, const struct segment *segment, struct span span)
{
    if (!(KIND_BIT(segment->kind) & PLAIN_SLEEP_KINDS) || segment->activity != ACTIVITY_ASLEEP)
        return 0;
    int64_t idle_ns = span_length(span_clip(segment_span(segment), span));
    // One that comes from totals or polls stands for any number of sleeps.
    bool is_one = !segment->estimated && ranges_contain(lane->scheduled, segment->start_ns);
    return is_one ? MIN(idle_ns, WAKE_ALLOWANCE_NS) : idle_ns;
}

int64_t backlog_relief(const struct lane *lane, struct span span)
{
    int64_t relief_ns = 0;
    const struct segment *segment;
    for (size_t i = lane_seek(lane, span.start_ns); (segment = lane_segment(lane, i, span.end_ns));
         i++)
        relief_ns += backlog_relief_of(lane, segment, span);
    return relief_ns;
}
