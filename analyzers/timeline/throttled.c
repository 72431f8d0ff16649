#include "analyzers/timeline/throttled.h"

#include "analyzers/timeline/census.h"

enum { RUNNING, THROTTLED };

static unsigned classify(const struct segment *segment, G_GNUC_UNUSED const void *data)
{
    return (unsigned)(segment->activity == ACTIVITY_RUNNING) << RUNNING |
           (segment->kinds & KIND_BIT(KIND_THROTTLE) ? 1U : 0) << THROTTLED;
}

static void add_if_held(const struct census *census, void *spans)
{
    if (census->counts[THROTTLED] >= 1 && census->counts[RUNNING] == 0)
        g_array_append_vals(spans, &census->span, 1);
}

static void *throttled_run(struct analysis *process)
{
    GArray *spans = spans_new();
    if (process->index->processes[process->process_id].throttles.count > 0)
        census_take(process, classify, add_if_held, spans);
    spans_unite(spans);
    return spans;
}

const GArray *throttled_spans(struct analysis *process)
{
    static const struct analyzer analyzer = {throttled_run, (GDestroyNotify)g_array_unref};
    return analysis_result(process, &analyzer);
}
