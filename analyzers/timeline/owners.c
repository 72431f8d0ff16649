#include "analyzers/timeline/owners.h"

// The wait in which a sample was taken; NULL if it is not known as one.
static const struct segment *wait_at(struct analysis *all, const struct sample *sample)
{
    const struct lane *lane = timeline_lane(timeline_of(all), sample->thread_id);
    const struct segment *segment =
        lane ? lane_segment(lane, lane_seek(lane, sample->time_ns), sample->time_ns + 1) : NULL;
    return segment && !segment->estimated && segment->activity >= ACTIVITY_RUNNABLE &&
                   segment->kind != KIND_LOCK
               ? segment
               : NULL;
}

// A clock sample stands for the time around it. A wait is exact, and has the first claim.
static void add_tenure(GArray *tenures, struct tenure tenure)
{
    while (tenures->len) {
        struct tenure *last = &g_array_index(tenures, struct tenure, tenures->len - 1);
        if (last->end_ns <= tenure.start_ns)
            break;
        if (last->segment || !tenure.segment) {
            tenure.start_ns = last->end_ns;
            break;
        }
        last->end_ns = tenure.start_ns;
        g_array_set_size(tenures, tenures->len - (last->end_ns <= last->start_ns));
    }
    if (tenure.start_ns < tenure.end_ns)
        g_array_append_val(tenures, tenure);
}

static void measure_runs(void *lock G_GNUC_UNUSED, void *data, void *unused G_GNUC_UNUSED)
{
    const GArray *tenures = data;
    struct tenure *all = (struct tenure *)tenures->data;
    for (guint first = 0, end = 0; first < tenures->len; first = end) {
        int64_t ns = 0;
        for (; end < tenures->len && all[end].thread_id == all[first].thread_id; end++)
            ns += all[end].end_ns - all[end].start_ns;
        for (guint i = first; i < end; i++)
            all[i].unbroken_ns = ns;
    }
}

static void *owners_run(struct analysis *all)
{
    const struct recording *recording = all->recording;
    const struct waiting *waiting = timeline_waiting(all);
    GHashTable *by_lock = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (guint lock = 1; lock < waiting->locks->len; lock++)
        if (g_array_index(waiting->locks, struct lock, lock).names_owner)
            g_hash_table_insert(by_lock, GUINT_TO_POINTER(lock),
                                g_array_new(false, false, sizeof(struct tenure)));
    for (size_t row = 0; g_hash_table_size(by_lock) && row < recording->sample_count; row++) {
        const struct sample *sample = &recording->samples[row];
        GArray *tenures =
            sample->wait == WAIT_NONE && sample->address
                ? g_hash_table_lookup(by_lock, GUINT_TO_POINTER(waiting->lock_of[row]))
                : NULL;
        if (!tenures)
            continue;
        struct tenure tenure = {sample->time_ns - sample->weight / 2,
                                sample->time_ns + sample->weight / 2, sample->thread_id,
                                sample->stack_id};
        if (!all->index->clock_events[sample->event_id]) {
            if (!(tenure.segment = wait_at(all, sample)))
                continue;
            tenure.start_ns = tenure.segment->start_ns;
            tenure.end_ns = tenure.segment->end_ns;
        }
        add_tenure(tenures, tenure);
    }
    g_hash_table_foreach(by_lock, measure_runs, NULL);
    return by_lock;
}

const GArray *owners_of(struct analysis *analysis, uint32_t lock)
{
    static const struct analyzer analyzer = {owners_run, (GDestroyNotify)g_hash_table_unref};
    if (!g_array_index(timeline_waiting(analysis)->locks, struct lock, lock).names_owner)
        return NULL;
    return g_hash_table_lookup((GHashTable *)analysis_result(analysis->all, &analyzer),
                               GUINT_TO_POINTER(lock));
}

const char *lock_name_of(struct analysis *analysis, uint32_t process_id, uint32_t lock)
{
    return recording_lock_name(analysis->recording, process_id,
                               waiting_address(timeline_waiting(analysis), process_id, lock));
}
