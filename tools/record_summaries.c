#include "tools/record_summaries.h"

#include "schema/series_names.h"

struct summaries {
    struct writer *writer;
    uint32_t kind_series[KIND_COUNT];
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

// Writes `series` the first time, when `*id` is 0.
static void put_gauge(struct writer *writer, uint32_t *id, struct series series, int64_t time_ns,
                      double value)
{
    if (!*id) {
        series.id = *id = writer_new_id(writer, TABLE_SERIES);
        series.kind = SERIES_GAUGE;
        series.scale = 1;
        writer_put(writer, TABLE_SERIES, &series);
    }
    writer_put(writer, TABLE_READING, &(struct reading){*id, time_ns, value, NONE, NONE});
}

void summaries_put(struct summaries *summaries, const struct summary *summary, struct span span)
{
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        if (summary->known_ns[kind] == 0)
            continue;
        g_autofree char *name = g_strconcat(SERIES_SUMMARY, kind_names[kind], NULL);
        put_gauge(summaries->writer, &summaries->kind_series[kind],
                  (struct series){.name = name, .unit = kind == KIND_STW ? "share" : "threads"},
                  span.end_ns, (double)summary->kind_ns[kind] / summary->known_ns[kind]);
    }
}
