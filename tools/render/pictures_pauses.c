#include "analyzers/pauses/pauses.h"
#include "analyzers/pictures/peaks.h"
#include "tools/render/pictures.h"

struct causes {
    json_t *list;       // whose first is null
    GHashTable *places; // in it, by name
};

static size_t place_of(struct causes *causes, const char *name)
{
    if (name && !g_hash_table_contains(causes->places, name)) {
        g_hash_table_insert(causes->places, (char *)name,
                            GSIZE_TO_POINTER(json_array_size(causes->list)));
        json_array_append_new(causes->list, value_text(name));
    }
    return name ? GPOINTER_TO_SIZE(g_hash_table_lookup(causes->places, name)) : 0;
}

static json_t *pause_json(struct analysis *process, const struct peak *peak, int64_t since_ns,
                          struct causes *causes)
{
    const struct stop *stop = peak->stop;
    const struct straggler *late = pauses_straggler(process, stop);
    bool has_sync = stop->sync.end_ns != NONE;
    const int64_t numbers[] = {stop->start_ns - since_ns,
                               span_length(stop_span(stop)),
                               (int64_t)place_of(causes, stop->cause),
                               (int64_t)peak->count,
                               stop->scope == SCOPE_THREAD,
                               has_sync ? stop->sync.start_ns - stop->start_ns : NONE,
                               has_sync ? span_length(stop->sync) : NONE,
                               late ? process->recording->threads[late->thread_id].tid : NONE};
    size_t count = late                          ? 8
                   : has_sync                    ? 7
                   : stop->scope == SCOPE_THREAD ? 5
                   : peak->count > 1             ? 4
                                                 : 3;
    json_t *row = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(row, value_integer(numbers[i]));
    return row;
}

json_t *pictures_pauses(struct analysis *subject, int64_t start_ns, const GArray *landmarks,
                        size_t limit)
{
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    struct causes causes = {json_pack("[n]"), places};
    json_t *processes = json_array();
    for (guint i = 0; start_ns != NONE && i < subject->processes->len; i++) {
        struct analysis *process = analysis_process(subject, i);
        g_autoptr(GArray) peaks = peaks_find(timeline_of(process)->stops, SPAN_ALL, landmarks,
                                             peaks_share(process, subject, limit));
        if (peaks->len == 0)
            continue;
        json_t *pauses = json_array();
        int64_t since_ns = start_ns;
        for (size_t n = 0; n < peaks->len; n++) {
            const struct peak *peak = &g_array_index(peaks, struct peak, n);
            json_array_append_new(pauses, pause_json(process, peak, since_ns, &causes));
            since_ns = peak->stop->start_ns;
        }
        int64_t pid = subject->recording->processes[process->process_id].pid;
        json_array_append_new(processes,
                              json_pack("{so so}", "pid", value_integer(pid), "pauses", pauses));
    }
    return json_pack("{so so}", "causes", causes.list, "processes", processes);
}
