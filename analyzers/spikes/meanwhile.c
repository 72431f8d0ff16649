#include "analyzers/spikes/meanwhile.h"

#include "analyzers/spikes/phrases.h"
#include "analyzers/spikes/telling_frames.h"
#include "analyzers/thresholds.h"

static struct hold coinciding_sleep(struct analysis *process, struct span span)
{
    g_autoptr(GPtrArray) lanes = timeline_lanes_in(timeline_of(process), span);
    int64_t middle_ns = span.start_ns + span_length(span) / 2;
    for (guint i = 0; i < lanes->len; i++) {
        const struct lane *lane = lanes->pdata[i];
        const struct segment *sleep = lane_segment(lane, lane_seek(lane, middle_ns), middle_ns + 1);
        if (!sleep || sleep->kind != KIND_BLOCKED ||
            span_length(span_clip(segment_span(sleep), span)) <
                COINCIDENT_SHARE * MAX(span_length(span), span_length(segment_span(sleep))))
            continue;
        struct blame blame = blame_of(
            process, &(struct delay){span, SPIKE_TURNS, .process_id = process->process_id,
                                     .thread_id = lane->thread_id, .bound_ns = span.end_ns});
        if (blame.own.kind != HOLD_UNKNOWN)
            return *blame_root(&blame);
    }
    return (struct hold){0};
}

static struct hold steady_code(struct analysis *process, struct span span)
{
    const struct recording *recording = process->recording;
    struct rows samples =
        row_index_within(recording, process->index->processes[process->process_id].samples, span);
    g_autoptr(Tally) stacks = tally_new();
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        if (process->index->clock_events[sample->event_id] && sample->stack_id)
            tally_add(stacks, sample->stack_id, sample->weight);
    }
    uint32_t stack_id = frames_in_common(recording, stacks);
    bool tells = 2 * tally_total(stacks) > span_length(span) &&
                 symbol_is_own(recording, stack_site(recording, stack_id));
    return (struct hold){tells ? HOLD_CODE : HOLD_UNKNOWN, .stack_id = stack_id};
}

struct fact *meanwhile(struct analysis *analysis, const struct blame *blame, struct span span)
{
    struct analysis *process =
        analysis_find(analysis->all, analysis->recording->threads[blame->own.thread_id].process_id);
    struct hold hold = process ? coinciding_sleep(process, span) : (struct hold){0};
    if (process && hold.kind == HOLD_UNKNOWN)
        hold = steady_code(process, span);
    return hold.kind == HOLD_UNKNOWN ? NULL : phrase_of_hold(analysis, &hold);
}
