#include "tools/record_summaries.h"

#include "profiler/sources/polling.h"

struct summaries {
    struct writer *writer;
    uint32_t series_ids[KIND_COUNT]; // 0 until the first reading
};

struct summaries *summaries_new(struct writer *writer)
{
    struct summaries *summaries = g_new0(struct summaries, 1);
    summaries->writer = writer;
    return summaries;
}

void summaries_free(struct summaries *summaries)
{
    g_free(summaries);
}

void summaries_put(struct summaries *summaries, const struct summary *summary, struct span span)
{
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        if (summary->known_ns[kind] == 0)
            continue;
        g_autofree char *name = g_strconcat(SERIES_SUMMARY, kind_names[kind], NULL);
        struct series series = {.id = summaries->series_ids[kind],
                                .name = name,
                                .unit = kind == KIND_STW ? "share" : "threads",
                                .kind = SERIES_GAUGE,
                                .scale = 1};
        polling_put_value(summaries->writer, &series, span.end_ns,
                          (double)summary->kind_ns[kind] / summary->known_ns[kind]);
        summaries->series_ids[kind] = series.id;
    }
}
