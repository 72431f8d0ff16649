#include "profiler/runtimes/probes/probe_coverage.h"

#define START_UP_NS (250 * NS_PER_MS)

struct range {
    const struct probe_plan *plan; // NULL where it is sampled
    enum evidence evidence;        // with which it opens
    struct coverage coverage;
};

void probe_coverage_init(struct probe_coverage *self, struct writer *writer,
                         const struct process *process)
{
    *self =
        (struct probe_coverage){writer, process, g_array_new(false, false, sizeof(struct range))};
}

void probe_coverage_clear(struct probe_coverage *self)
{
    g_array_unref(self->ranges);
}

static struct coverage *find_range(struct probe_coverage *self, const struct probe_plan *plan,
                                   enum source source, enum evidence evidence)
{
    for (guint i = 0; i < self->ranges->len; i++) {
        struct range *range = &g_array_index(self->ranges, struct range, i);
        if (range->plan == plan && range->coverage.source == source && range->evidence == evidence)
            return &range->coverage;
    }
    struct range range = {plan, evidence, {0, self->process->id, source, evidence}};
    g_array_append_val(self->ranges, range);
    return &g_array_index(self->ranges, struct range, self->ranges->len - 1).coverage;
}

static bool is_probed_pause_range(const struct coverage *range)
{
    return range->id && range->evidence != EVIDENCE_SAMPLED &&
           (range->source == SOURCE_PAUSES || range->source == SOURCE_THREAD_PAUSES);
}

// Samples stand in for probes that are shed. Were they also to cover the moments before the probes
// first come on, all that follows would count as sampled too. But a longer time in which pauses
// were seen is not given up for that.
static void skip_start_up(struct probe_coverage *self, enum source source, int64_t time_ns)
{
    struct coverage *sampled = find_range(self, NULL, source, EVIDENCE_SAMPLED);
    int64_t start_ns = self->process->start_ns;
    if (!sampled->id || sampled->start_ns != start_ns || time_ns <= start_ns)
        return;
    for (guint i = 0; i < self->ranges->len; i++) {
        const struct coverage *pauses = &g_array_index(self->ranges, struct range, i).coverage;
        if (is_probed_pause_range(pauses) && time_ns - pauses->start_ns > START_UP_NS)
            return;
    }
    sampled->start_ns = time_ns;
    writer_put(self->writer, TABLE_COVERAGE, sampled);
}

void probe_coverage_toggle(struct probe_coverage *self, const struct probe_plan *plan,
                           enum tier tier, bool on, int64_t time_ns)
{
    for (guint i = 0; i < plan->in_force->len; i++) {
        const struct directive *directive = plan->in_force->pdata[i];
        if (directive->kind != (tier == TIER_PAUSE_PROBES ? DIRECTIVE_PAUSE : DIRECTIVE_STALL))
            continue;
        if (on &&
            !find_range(self, plan, directive_source(directive), directive->evidence)->start_ns)
            skip_start_up(self, directive_source(directive), time_ns);
        struct coverage *range =
            find_range(self, plan, directive_source(directive), directive->evidence);
        if (!range->id)
            range->evidence = directive->evidence;
        if (on)
            writer_cover(self->writer, range, MAX(time_ns, self->process->start_ns));
        else
            writer_uncover(self->writer, range, MAX(time_ns, range->start_ns));
    }
}

void probe_coverage_add_sampled(struct probe_coverage *self, enum source source, int64_t period_ns)
{
    struct coverage *range = find_range(self, NULL, source, EVIDENCE_SAMPLED);
    range->period_ns = period_ns;
    writer_cover(self->writer, range, self->process->start_ns);
}

void probe_coverage_cut_pauses(struct probe_coverage *self, struct span span)
{
    for (guint i = 0; i < self->ranges->len; i++) {
        struct coverage *range = &g_array_index(self->ranges, struct range, i).coverage;
        if (!is_probed_pause_range(range) || span.end_ns <= MAX(span.start_ns, range->start_ns))
            continue;
        if (span.start_ns > range->start_ns) {
            writer_uncover(self->writer, range, span.start_ns);
            writer_cover(self->writer, range, span.end_ns);
        } else {
            range->start_ns = span.end_ns;
            writer_put(self->writer, TABLE_COVERAGE, range);
        }
    }
}

void probe_coverage_doubt_pauses(struct probe_coverage *self, int64_t time_ns)
{
    for (guint i = 0; i < self->ranges->len; i++) {
        struct coverage *range = &g_array_index(self->ranges, struct range, i).coverage;
        if (is_probed_pause_range(range) && range->evidence == EVIDENCE_EXACT &&
            range->start_ns <= time_ns) {
            range->evidence = EVIDENCE_LOWER_BOUND;
            writer_put(self->writer, TABLE_COVERAGE, range);
        }
    }
}

void probe_coverage_end_pauses(struct probe_coverage *self, int64_t time_ns)
{
    for (guint i = 0; i < self->ranges->len; i++) {
        struct coverage *range = &g_array_index(self->ranges, struct range, i).coverage;
        if (is_probed_pause_range(range))
            writer_uncover(self->writer, range, MAX(time_ns, range->start_ns));
    }
}
