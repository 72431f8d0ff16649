#include "analyzers/analysis.h"

struct analysis *analysis_new(const struct row_index *index, const struct analysis_options *options,
                              uint32_t process_id)
{
    struct analysis *analysis = g_new(struct analysis, 1);
    *analysis = (struct analysis){index->recording, index, *options, process_id,
                                  g_hash_table_new(NULL, NULL)};
    return analysis;
}

static void free_result(void *key, void *result, G_GNUC_UNUSED void *unused)
{
    const struct analyzer *analyzer = key;
    if (result)
        analyzer->free(result);
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    g_hash_table_foreach(analysis->results, free_result, NULL);
    g_hash_table_unref(analysis->results);
    g_free(analysis);
}

const void *analysis_result(struct analysis *analysis, const struct analyzer *analyzer)
{
    void *result;
    if (!g_hash_table_lookup_extended(analysis->results, analyzer, NULL, &result)) {
        result = analyzer->run(analysis);
        g_hash_table_insert(analysis->results, (void *)analyzer, result);
    }
    return result;
}

size_t analysis_top(const struct analysis *analysis, size_t count)
{
    return analysis->options.top ? MIN(count, analysis->options.top) : count;
}

bool analysis_admits(const struct analysis *analysis, uint32_t process_id)
{
    return analysis->options.pid == NONE ||
           analysis->recording->processes[process_id].pid == analysis->options.pid;
}

bool analysis_has(const struct analysis *analysis, enum source source)
{
    g_autoptr(GArray) on = analysis->recording->header.start_ns == NONE
                               ? row_index_coverage(analysis->index, analysis->process_id, source)
                               : row_index_covered(analysis->index, analysis->process_id, source,
                                                   EVIDENCE_LOWER_BOUND, NULL);
    return on->len > 0;
}

bool analysis_is_live(const struct analysis *analysis)
{
    return g_strcmp0(analysis->recording->header.origin, "record") == 0;
}
