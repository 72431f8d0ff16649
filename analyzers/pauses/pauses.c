#include "analyzers/pauses/pauses.h"

#include "analyzers/ranges.h"

struct ranked {
    int64_t length_ns;
    const struct stop *stop;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->length_ns != b->length_ns)
        return a->length_ns < b->length_ns ? 1 : -1;
    return (a->stop > b->stop) - (a->stop < b->stop);
}

static void rank(struct pause_summary *summary, const GArray *stops)
{
    size_t count = stops->len;
    g_autofree struct ranked *ranked = g_new(struct ranked, count);
    for (size_t i = 0; i < count; i++) {
        const struct stop *stop = &g_array_index(stops, struct stop, i);
        ranked[i] = (struct ranked){span_length(stop_span(stop)), stop};
        summary->total_ns += ranked[i].length_ns;
        if (stop->sync.end_ns != NONE)
            summary->sync_ns = MAX(summary->sync_ns, 0) + span_length(stop->sync);
    }
    qsort(ranked, count, sizeof *ranked, compare_ranked);
    for (size_t i = 0; i < count; i++)
        g_array_append_val(summary->longest, ranked[i].stop);
    summary->max_ns = ranked[0].length_ns;
    summary->p50_ns = ranked[count - (count + 1) / 2].length_ns;
    summary->p99_ns = ranked[count - (count * 99 + 99) / 100].length_ns;
}

static void *summary_run(struct analysis *analysis)
{
    const struct timeline *timeline = timeline_of(analysis);
    if (!timeline_knows_pauses(timeline))
        return NULL;
    struct pause_summary *summary = g_new(struct pause_summary, 1);
    *summary = (struct pause_summary){
        .count = timeline->stops->len,
        .max_ns = NONE,
        .p50_ns = NONE,
        .p99_ns = NONE,
        .sync_ns = NONE,
        .starved_ns = timeline->known[KIND_RUNQUEUE].covered->len ? 0 : NONE,
        .longest = g_array_new(false, false, sizeof(struct stop *)),
    };
    const GArray *starved = attribution_of(analysis)->starved;
    for (guint i = 0; i < starved->len && summary->starved_ns != NONE; i++)
        summary->starved_ns += g_array_index(starved, struct starved_stop, i).starvation.ns;
    if (summary->count > 0)
        rank(summary, timeline->stops);

    g_autoptr(Tally) charges = attribution_charges(analysis, SPAN_ALL);
    summary->symbols = charges_symbols(charges, analysis->recording);
    return summary;
}

static void summary_free(void *result)
{
    struct pause_summary *summary = result;
    g_array_unref(summary->longest);
    g_array_unref(summary->symbols);
    g_free(summary);
}

const struct pause_summary *pause_summary_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {summary_run, summary_free};
    return analysis_result(analysis, &analyzer);
}

int64_t pauses_starved_ns(struct analysis *analysis, const struct stop *stop)
{
    const struct starved_stop *starved = attribution_starved(attribution_of(analysis), stop);
    if (starved)
        return starved->starvation.ns;
    const GArray *known = timeline_of(analysis)->known[KIND_RUNQUEUE].covered;
    return ranges_contain(known, stop->start_ns) ? 0 : NONE;
}

const struct straggler *pauses_straggler(struct analysis *analysis, const struct stop *stop)
{
    const struct late_stop *late = attribution_late(attribution_of(analysis), stop);
    return late && late->straggler.thread_id ? &late->straggler : NULL;
}
