#include "analyzers/spikes/engagement.h"

#include "analyzers/ranges.h"
#include "analyzers/spikes/turns.h"
#include "analyzers/timeline/timeline.h"

bool process_moves_tasks(const struct analysis *analysis, uint32_t process_id)
{
    struct rows rows = analysis->index->processes[process_id].processors;
    for (size_t i = 0; i < rows.count; i++)
        if (analysis->recording->processors[rows.at[i]].source == PROCESSORS_RUNTIME)
            return true;
    return false;
}

bool thread_has_home(struct analysis *analysis, uint32_t thread_id)
{
    enum duty duty = habit_of(analysis, thread_id)->duty;
    return duty == DUTY_LOOP || duty == DUTY_WORKER;
}

static void *turns_by_thread_run(struct analysis *process)
{
    GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    const GArray *turns = turns_of(process)->list;
    for (guint i = 0; i < turns->len; i++) {
        const struct turn *turn = &g_array_index(turns, struct turn, i);
        GArray *spans = g_hash_table_lookup(table, GUINT_TO_POINTER(turn->thread_id));
        if (!spans)
            g_hash_table_insert(table, GUINT_TO_POINTER(turn->thread_id), spans = spans_new());
        g_array_append_vals(spans, &(struct span){turn->start_ns, turn->end_ns}, 1);
    }
    return table;
}

static void *engaged_run(G_GNUC_UNUSED struct analysis *all)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

const GArray *thread_engaged(struct analysis *analysis, uint32_t thread_id)
{
    static const struct analyzer engaged = {engaged_run, (GDestroyNotify)g_hash_table_unref},
                                 turns_by_thread = {turns_by_thread_run,
                                                    (GDestroyNotify)g_hash_table_unref};
    GHashTable *by_thread = (GHashTable *)analysis_result(analysis->all, &engaged);
    GArray *spans = g_hash_table_lookup(by_thread, GUINT_TO_POINTER(thread_id));
    if (spans)
        return spans;
    g_hash_table_insert(by_thread, GUINT_TO_POINTER(thread_id), spans = spans_new());
    struct analysis *process =
        analysis_find(analysis->all, analysis->recording->threads[thread_id].process_id);
    const struct lane *lane = process ? timeline_lane(timeline_of(process), thread_id) : NULL;
    if (!lane)
        return spans;
    if (!thread_has_home(analysis, thread_id))
        return g_array_append_val(spans, lane->life);
    const GArray *turns = g_hash_table_lookup(
        (GHashTable *)analysis_result(process, &turns_by_thread), GUINT_TO_POINTER(thread_id));
    if (turns)
        g_array_append_vals(spans, turns->data, turns->len);
    const struct segment *segment;
    for (size_t i = 0; (segment = lane_segment(lane, i, INT64_MAX)); i++)
        if (segment->activity == ACTIVITY_ASLEEP && !segment_rests(segment) && !segment->estimated)
            g_array_append_vals(spans, &(struct span){segment->start_ns, segment->end_ns}, 1);
    spans_unite(spans);
    return spans;
}

unsigned crew_all_engaged(struct analysis *analysis, uint32_t thread_id, struct span span)
{
    const struct habit *habit = habit_of(analysis, thread_id);
    if (habit->duty != DUTY_WORKER)
        return 0;
    g_autoptr(GPtrArray) lanes = timeline_lanes_in(timeline_of(analysis->all), span);
    unsigned count = 0;
    for (guint i = 0; i < lanes->len; i++) {
        const struct lane *lane = lanes->pdata[i];
        if (habit_of(analysis, lane->thread_id)->crew != habit->crew)
            continue;
        if (2 * ranges_overlap(thread_engaged(analysis, lane->thread_id), span) <
            span_length(span_clip(span, lane->life)))
            return 0;
        count++;
    }
    return count;
}
