#include "analyzers/series/cpu_samples.h"

#include "analyzers/ranges.h"

GArray *cpu_samples_find(const struct analysis *analysis, const GArray *spans)
{
    GArray *runs = g_array_new(false, false, sizeof(struct rows));
    struct rows threads = analysis_threads(analysis);
    for (size_t t = 0; t < threads.count; t++) {
        struct rows samples = analysis->index->threads[threads.at[t]].clock_samples;
        if (samples.count == 0)
            continue;
        const struct sample *all = analysis->recording->samples;
        int64_t last_ns = all[samples.at[samples.count - 1]].time_ns;
        for (size_t s = ranges_seek(spans, all[samples.at[0]].time_ns);
             s < spans->len && g_array_index(spans, struct span, s).start_ns <= last_ns; s++) {
            struct rows run = row_index_within(analysis->recording, samples,
                                               g_array_index(spans, struct span, s));
            if (run.count > 0)
                g_array_append_val(runs, run);
        }
    }
    return runs;
}

struct tally *cpu_samples_by_stack(const struct analysis *analysis, const GArray *spans)
{
    const struct recording *recording = analysis->recording;
    g_autoptr(GArray) runs = cpu_samples_find(analysis, spans);
    size_t count = 0;
    for (guint r = 0; r < runs->len; r++)
        count += g_array_index(runs, struct rows, r).count;

    // Where samples outnumber stacks, an array by stack id spares a look-up for each.
    g_autofree int64_t *sums_ns =
        count > recording->stack_count ? g_new0(int64_t, recording->stack_count) : NULL;
    struct tally *stacks = tally_new();
    for (guint r = 0; r < runs->len; r++) {
        struct rows run = g_array_index(runs, struct rows, r);
        for (size_t i = 0; i < run.count; i++) {
            const struct sample *sample = &recording->samples[run.at[i]];
            if (sums_ns)
                sums_ns[sample->stack_id] += sample->weight;
            else
                tally_add(stacks, sample->stack_id, sample->weight);
        }
    }
    for (uint32_t id = 0; sums_ns && id < recording->stack_count; id++)
        if (sums_ns[id])
            tally_add(stacks, id, sums_ns[id]);
    return stacks;
}

struct tally *cpu_samples_by_stack_in(const struct analysis *analysis, struct span span)
{
    g_autoptr(GArray) spans = g_array_append_val(spans_new(), span);
    return cpu_samples_by_stack(analysis, spans);
}
