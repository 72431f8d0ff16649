#include "analyzers/analysis.h"

#include "schema/note.h"

struct analysis *analysis_new(const struct row_index *index, const struct analysis_options *options,
                              uint32_t process_id)
{
    struct analysis *analysis = g_new(struct analysis, 1);
    *analysis = (struct analysis){index->recording,
                                  index,
                                  *options,
                                  process_id,
                                  .processes = g_ptr_array_sized_new(1),
                                  .pool = analysis,
                                  .all = analysis,
                                  .results = g_hash_table_new(NULL, NULL),
                                  .span = recording_process_span(index->recording, process_id)};
    g_ptr_array_add(analysis->processes, analysis);
    return analysis;
}

int id_compare(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

bool ids_contain(const GArray *ids, uint32_t id)
{
    for (guint i = 0; i < ids->len; i++)
        if (g_array_index(ids, uint32_t, i) == id)
            return true;
    return false;
}

static int compare_processes(const void *left, const void *right)
{
    return id_compare(&(*(struct analysis *const *)left)->process_id,
                      &(*(struct analysis *const *)right)->process_id);
}

struct analysis *analysis_new_group(const GPtrArray *parts, const struct analysis *main)
{
    struct analysis *group = analysis_new(main->index, &main->options, main->process_id);
    group->parts = g_ptr_array_copy((GPtrArray *)parts, NULL, NULL);
    group->threads = g_array_new(false, false, sizeof(uint32_t));
    g_ptr_array_set_size(group->processes, 0);
    for (guint i = 0; i < parts->len; i++) {
        const struct analysis *part = parts->pdata[i];
        struct rows threads = analysis_threads(part);
        group->cpu_ns += part->cpu_ns;
        group->span = span_hull(group->span, part->span);
        g_ptr_array_extend(group->processes, part->processes, NULL, NULL);
        g_array_append_vals(group->threads, threads.at, threads.count);
    }
    g_ptr_array_sort(group->processes, compare_processes);
    g_array_sort(group->threads, id_compare);
    return group;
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
    g_ptr_array_unref(analysis->processes);
    g_clear_pointer(&analysis->parts, g_ptr_array_unref);
    g_clear_pointer(&analysis->threads, g_array_unref);
    g_free(analysis);
}

struct analysis *analysis_find(const struct analysis *analysis, uint32_t process_id)
{
    const struct analysis *wanted = &(struct analysis){.process_id = process_id};
    struct analysis **found = bsearch(&wanted, analysis->processes->pdata, analysis->processes->len,
                                      sizeof(void *), compare_processes);
    return found ? *found : NULL;
}

struct span analysis_span(const struct analysis *analysis)
{
    return analysis->span;
}

struct rows analysis_threads(const struct analysis *analysis)
{
    return analysis->threads
               ? (struct rows){(const uint32_t *)analysis->threads->data, analysis->threads->len}
               : analysis->index->processes[analysis->process_id].threads;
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
    for (guint i = 0; i < analysis->processes->len; i++) {
        uint32_t id = analysis_process(analysis, i)->process_id;
        g_autoptr(GArray) on =
            analysis->recording->header.start_ns == NONE
                ? row_index_coverage(analysis->index, id, source)
                : row_index_covered(analysis->index, id, source, EVIDENCE_LOWER_BOUND, NULL);
        if (on->len > 0)
            return true;
    }
    return false;
}

GArray *analysis_covered(const struct analysis *analysis, enum source source, enum evidence weakest)
{
    GArray *all = spans_new();
    for (guint i = 0; i < analysis->processes->len; i++) {
        g_autoptr(GArray) on = row_index_covered(
            analysis->index, analysis_process(analysis, i)->process_id, source, weakest, NULL);
        g_array_append_vals(all, on->data, on->len);
    }
    spans_unite(all);
    return all;
}

int64_t analysis_sampled_ns(const struct analysis *analysis)
{
    int64_t sampled_ns = 0;
    for (guint i = 0; i < analysis->processes->len; i++)
        sampled_ns +=
            analysis->index->processes[analysis_process(analysis, i)->process_id].sampled_ns;
    return sampled_ns;
}

bool analysis_is_live(const struct analysis *analysis)
{
    return g_strcmp0(analysis->recording->header.origin, "record") == 0;
}

bool analysis_has_note(const struct analysis *analysis, const char *code)
{
    for (size_t i = 0; i < analysis->recording->note_count; i++) {
        const struct note *note = &analysis->recording->notes[i];
        if (note_is(note, code) && (!note->process_id || analysis_find(analysis, note->process_id)))
            return true;
    }
    return false;
}
