#include "analyzers/pictures/flames.h"

#include "analyzers/pauses/attribution.h"
#include "analyzers/pictures/peaks.h"
#include "analyzers/profile.h"

#define MOST_CONVOYS 3
// The pauses are divided among stacks in this many groups at most, which each cost a profile.
#define PAUSE_GROUPS 2000

struct gathering {
    struct analysis *subject;
    struct flames *flames;
    const GArray *landmarks;
    bool *own_threads, *own_processes; // by id
    struct flame_graph graph;          // that is being gathered
    GHashTable *series;                // that graph's, by owner
};

static void begin_graph(struct gathering *gathering, const char *name, const struct convoy *convoy)
{
    gathering->graph = (struct flame_graph){name, convoy};
    g_hash_table_remove_all(gathering->series);
}

static struct mark_series *series_of(struct gathering *gathering, uint32_t process_id,
                                     uint32_t thread_id)
{
    struct flames *flames = gathering->flames;
    process_id = gathering->own_processes[process_id] ? process_id : 0;
    thread_id = gathering->own_threads[thread_id] ? thread_id : 0;
    void *key = (void *)((uintptr_t)process_id << 32 | thread_id);
    struct mark_series *series = g_hash_table_lookup(gathering->series, key);
    if (series)
        return series;
    if (g_hash_table_size(gathering->series) == 0)
        g_array_append_val(flames->graphs, gathering->graph);
    series = mark_series_new(flames->graphs->len - 1, process_id, thread_id);
    g_ptr_array_add(flames->series, series);
    g_hash_table_insert(gathering->series, key, series);
    return series;
}

static void add(struct gathering *gathering, uint32_t thread_id, struct mark mark)
{
    uint32_t process_id = gathering->subject->recording->threads[thread_id].process_id;
    if (mark.ns > 0)
        g_array_append_val(series_of(gathering, process_id, thread_id)->marks, mark);
}

static void add_cpu(struct gathering *gathering)
{
    const struct recording *recording = gathering->subject->recording;
    const struct cpu_profile *profile = cpu_profile_of(gathering->subject);
    begin_graph(gathering, profile->in_ns ? "cpu" : "events", NULL);
    for (size_t i = 0; i < recording->sample_count; i++) {
        const struct sample *sample = &recording->samples[i];
        if (profile->events[sample->event_id] &&
            analysis_admits(gathering->subject, recording->threads[sample->thread_id].process_id))
            add(gathering, sample->thread_id,
                (struct mark){
                    {sample->time_ns, sample->time_ns}, sample->weight, sample->stack_id});
    }
}

static void add_sleeps(struct gathering *gathering)
{
    const struct timeline *timeline = timeline_of(gathering->subject);
    begin_graph(gathering, "asleep", NULL);
    for (size_t i = 0; i < timeline->lane_count; i++) {
        const struct lane *lane = &timeline->lanes[i];
        for (size_t n = 0; n < lane->segments->len; n++) {
            const struct segment *segment = &g_array_index(lane->segments, struct segment, n);
            struct span span = segment_span(segment);
            if (segment->activity == ACTIVITY_ASLEEP)
                add(gathering, lane->thread_id,
                    (struct mark){span, span_length(span), segment->stack_id});
        }
    }
}

static void add_charges(struct gathering *gathering, struct analysis *process, struct span span,
                        bool mixed)
{
    g_autoptr(Tally) charges = attribution_charges(process, span);
    g_autoptr(GArray) shares = tally_shares(charges);
    for (size_t i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        if (share.ns <= 0)
            break;
        struct mark_series *series = series_of(gathering, process->process_id, 0);
        g_array_append_vals(series->marks, &(struct mark){span, share.ns, share.id}, 1);
        series->thinned |= mixed;
    }
}

// Each instant is charged once, though pauses overlap. A pause alone is cut where its sync ends.
static void add_pauses_of(struct gathering *gathering, struct analysis *process, size_t groups)
{
    const struct timeline *timeline = timeline_of(process);
    g_autoptr(GArray) peaks = peaks_find(timeline->stops, SPAN_ALL, gathering->landmarks, groups);
    int64_t done_ns = INT64_MIN;
    for (size_t i = 0; i < peaks->len; i++) {
        const struct peak *peak = &g_array_index(peaks, struct peak, i);
        const int64_t ends_ns[] = {peak->count == 1 ? peak->stop->sync.end_ns : NONE,
                                   peak->hull.end_ns};
        for (size_t n = 0; n < G_N_ELEMENTS(ends_ns); n++) {
            struct span span = {MAX(done_ns, peak->hull.start_ns), ends_ns[n]};
            if (span.end_ns == NONE || span_length(span) == 0)
                continue;
            add_charges(gathering, process, span, peak->count > 1);
            done_ns = span.end_ns;
        }
    }
}

static void add_pauses(struct gathering *gathering)
{
    begin_graph(gathering, "pauses", NULL);
    for (guint i = 0; i < gathering->subject->processes->len; i++) {
        struct analysis *process = analysis_process(gathering->subject, i);
        if (timeline_of(process)->stops->len > 0)
            add_pauses_of(gathering, process,
                          peaks_share(process, gathering->subject, PAUSE_GROUPS));
    }
}

static void add_lock_times(struct gathering *gathering, const GArray *times)
{
    for (size_t i = 0; i < times->len; i++) {
        const struct lock_time *time = &g_array_index(times, struct lock_time, i);
        struct span span = {time->start_ns, time->end_ns};
        add(gathering, time->thread_id,
            (struct mark){span, span_length(span),
                          stack_in_user_space(gathering->subject->recording, time->stack_id)});
    }
}

static void add_convoys(struct gathering *gathering)
{
    const GArray *convoys = convoys_of(gathering->subject);
    for (size_t i = 0; i < MIN(convoys->len, MOST_CONVOYS); i++) {
        const struct convoy *convoy = &g_array_index(convoys, struct convoy, i);
        begin_graph(gathering, "waiters", convoy);
        add_lock_times(gathering, convoy->waits);
        begin_graph(gathering,
                    convoy->holder_evidence == HOLDER_LIKELY ? "likely-holders" : "holders",
                    convoy);
        add_lock_times(gathering, convoy->holds);
    }
}

struct flames *flames_new(struct analysis *subject, const GArray *owners, const GArray *landmarks,
                          struct flames_limits limits)
{
    const struct recording *recording = subject->recording;
    if (recording->stack_count == 1) // only the placeholder, as in a log
        return NULL;
    g_autoptr(Flames) flames = g_new(struct flames, 1);
    *flames = (struct flames){g_array_new(false, false, sizeof(struct flame_graph)),
                              g_ptr_array_new_with_free_func((GDestroyNotify)mark_series_free)};
    g_autofree bool *own_threads = g_new0(bool, recording->thread_count);
    g_autofree bool *own_processes = g_new0(bool, recording->process_count);
    for (size_t i = 0; i < owners->len; i++) {
        uint32_t thread_id = g_array_index(owners, uint32_t, i);
        own_threads[thread_id] = own_processes[recording->threads[thread_id].process_id] = true;
    }
    g_autoptr(GHashTable) series = g_hash_table_new(NULL, NULL);
    struct gathering gathering = {subject,     flames,        landmarks,
                                  own_threads, own_processes, .series = series};
    add_cpu(&gathering);
    add_sleeps(&gathering);
    add_pauses(&gathering);
    add_convoys(&gathering);
    if (flames->graphs->len == 0)
        return NULL;
    flames->focus = marks_thin(flames->series, landmarks, limits.marks);
    flames->calls = calls_new(recording, flames->series, flames->focus, limits.tree);
    return g_steal_pointer(&flames);
}

void flames_free(struct flames *flames)
{
    if (!flames)
        return;
    g_array_unref(flames->graphs);
    g_ptr_array_unref(flames->series);
    g_clear_pointer(&flames->focus, g_array_unref);
    g_clear_pointer(&flames->calls.list, g_array_unref);
    g_free(flames);
}
