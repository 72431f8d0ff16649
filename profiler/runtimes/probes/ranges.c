#include "profiler/runtimes/probes/ranges.h"

struct range {
    const struct probe_plan *plan; // NULL where it is sampled
    struct coverage coverage;
};

void ranges_init(struct ranges *ranges, struct writer *writer, const struct process *process)
{
    *ranges = (struct ranges){writer, process, g_array_new(false, false, sizeof(struct range))};
}

void ranges_clear(struct ranges *ranges)
{
    g_array_unref(ranges->all);
}

static struct coverage *find_range(struct ranges *ranges, const struct probe_plan *plan,
                                   enum source source, enum evidence evidence)
{
    for (guint i = 0; i < ranges->all->len; i++) {
        struct range *range = &g_array_index(ranges->all, struct range, i);
        if (range->plan == plan && range->coverage.source == source &&
            range->coverage.evidence == evidence)
            return &range->coverage;
    }
    struct range range = {plan, {0, ranges->process->id, source, evidence}};
    g_array_append_val(ranges->all, range);
    return &g_array_index(ranges->all, struct range, ranges->all->len - 1).coverage;
}

static bool is_probed_pause_range(const struct coverage *range)
{
    return range->id && range->evidence != EVIDENCE_SAMPLED &&
           (range->source == SOURCE_PAUSES || range->source == SOURCE_THREAD_PAUSES);
}

void ranges_toggle(struct ranges *ranges, const struct probe_plan *plan, enum tier tier, bool on,
                   int64_t time_ns)
{
    for (guint i = 0; i < plan->in_force->len; i++) {
        const struct directive *directive = plan->in_force->pdata[i];
        if (directive->kind != (tier == TIER_PAUSE_PROBES ? DIRECTIVE_PAUSE : DIRECTIVE_STALL))
            continue;
        struct coverage *range =
            find_range(ranges, plan, directive_source(directive), directive->evidence);
        if (on)
            writer_cover(ranges->writer, range, MAX(time_ns, ranges->process->start_ns));
        else
            writer_uncover(ranges->writer, range, MAX(time_ns, range->start_ns));
    }
}

void ranges_cover_sampled(struct ranges *ranges, enum source source, int64_t period_ns)
{
    struct coverage *range = find_range(ranges, NULL, source, EVIDENCE_SAMPLED);
    range->period_ns = period_ns;
    writer_cover(ranges->writer, range, ranges->process->start_ns);
}

void ranges_postpone_pauses(struct ranges *ranges, int64_t time_ns)
{
    for (guint i = 0; i < ranges->all->len; i++) {
        struct coverage *range = &g_array_index(ranges->all, struct range, i).coverage;
        if (is_probed_pause_range(range)) {
            range->start_ns = time_ns;
            writer_put(ranges->writer, TABLE_COVERAGE, range);
        }
    }
}

void ranges_end_pauses(struct ranges *ranges, int64_t time_ns)
{
    for (guint i = 0; i < ranges->all->len; i++) {
        struct coverage *range = &g_array_index(ranges->all, struct range, i).coverage;
        if (is_probed_pause_range(range))
            writer_uncover(ranges->writer, range, MAX(time_ns, range->start_ns));
    }
}
