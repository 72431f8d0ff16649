#include "analyzers/timeline/stops.h"

// Adds a stop, or joins it to the latest one that stopped the same threads. `latest` holds the
// positions of those, plus one.
static void add_stop(GArray *stops, GHashTable *latest, struct stop stop)
{
    void *key = GUINT_TO_POINTER(stop.scope == SCOPE_PROCESS ? 0 : stop.thread_id + 1);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(latest, key));
    struct stop *open = number ? &g_array_index(stops, struct stop, number - 1) : NULL;
    if (open && stop.start_ns < open->end_ns) {
        open->end_ns = MAX(open->end_ns, stop.end_ns);
        open->goes_on |= stop.goes_on;
        // The world stood still as soon as either had stopped it.
        if (open->sync.end_ns == NONE && stop.start_ns == open->start_ns) {
            open->sync = stop.sync;
            open->sync_goes_on = stop.sync_goes_on;
        } else if (stop.sync.end_ns != NONE && stop.sync.end_ns < open->sync.end_ns) {
            open->sync =
                (struct span){MIN(open->sync.start_ns, stop.sync.start_ns), stop.sync.end_ns};
            open->sync_goes_on = false;
        }
        open->cause = open->cause ? open->cause : stop.cause;
        return;
    }
    g_array_append_val(stops, stop);
    g_hash_table_insert(latest, key, GUINT_TO_POINTER(stops->len));
}

static GArray *list_rows(const struct analysis *analysis)
{
    struct span span = analysis_span(analysis);
    const struct recording *recording = analysis->recording;
    struct rows rows = analysis->index->processes[analysis->process_id].pauses;
    GArray *stops = g_array_sized_new(false, false, sizeof(struct stop), rows.count);
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < rows.count; i++) {
        const struct pause *row = &recording->pauses[rows.at[i]];
        struct span part = span_clip((struct span){row->start_ns, row->end_ns}, span);
        // A log may round a pause down to nothing, and it still counts.
        if (part.end_ns < part.start_ns + (row->end_ns > row->start_ns))
            continue;
        struct stop stop = {part.start_ns, part.end_ns, {NONE, NONE},       row->thread_id,
                            row->stack_id, row->scope,  .cause = row->cause};
        // The recorder ends a pause that it leaves unfinished with the process or the recording.
        int64_t last_ns = recording->processes[analysis->process_id].end_ns;
        last_ns = last_ns == NONE ? recording->header.end_ns : last_ns;
        stop.goes_on =
            analysis_is_live(analysis) && row->end_ns >= last_ns && part.end_ns >= last_ns;
        if (row->sync_end_ns != NONE) {
            stop.sync.end_ns = CLAMP(row->sync_end_ns, part.start_ns, part.end_ns);
            stop.sync.start_ns = CLAMP(row->sync_start_ns, part.start_ns, stop.sync.end_ns);
            stop.sync_goes_on =
                row->sync_end_ns > part.end_ns || (stop.goes_on && row->sync_end_ns >= last_ns);
        }
        add_stop(stops, latest, stop);
    }
    return stops;
}

static GArray *stopped_spans(const GArray *stops)
{
    GArray *stopped = spans_new();
    for (guint i = 0; i < stops->len; i++) {
        const struct stop *stop = &g_array_index(stops, struct stop, i);
        struct span *last =
            stopped->len ? &g_array_index(stopped, struct span, stopped->len - 1) : NULL;
        if (stop->scope != SCOPE_PROCESS || stop->end_ns == stop->start_ns)
            continue;
        if (last && last->end_ns >= stop->start_ns)
            last->end_ns = MAX(last->end_ns, stop->end_ns);
        else
            g_array_append_vals(stopped, &(struct span){stop->start_ns, stop->end_ns}, 1);
    }
    return stopped;
}

struct stops stops_from_rows(const struct analysis *analysis)
{
    GArray *list = list_rows(analysis);
    return (struct stops){list, stopped_spans(list)};
}

void stops_clear(struct stops *stops)
{
    g_array_unref(stops->list);
    g_array_unref(stops->stopped);
}

struct stops stops_joined(const struct stops *stops, const GArray *more)
{
    if (more->len == 0)
        return (struct stops){g_array_ref(stops->list), g_array_ref(stops->stopped)};
    g_autoptr(GArray) all = g_array_append_vals(g_array_copy(stops->list), more->data, more->len);
    g_array_sort(all, time_compare);
    GArray *list = g_array_new(false, false, sizeof(struct stop));
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < all->len; i++)
        add_stop(list, latest, g_array_index(all, struct stop, i));
    return (struct stops){list, stopped_spans(list)};
}

GHashTable *stops_of_threads(const struct stops *stops)
{
    GHashTable *all = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < stops->list->len; i++) {
        const struct stop *stop = &g_array_index(stops->list, struct stop, i);
        if (stop->scope != SCOPE_THREAD)
            continue;
        GArray *marks = g_hash_table_lookup(all, GUINT_TO_POINTER(stop->thread_id));
        if (!marks)
            g_hash_table_insert(all, GUINT_TO_POINTER(stop->thread_id), marks = segments_new());
        segments_push(marks,
                      (struct segment){stop->start_ns, stop->end_ns, .stack_id = stop->stack_id,
                                       .kinds = KIND_BIT(KIND_LOCAL_GC)});
    }
    return all;
}
