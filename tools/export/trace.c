#include "tools/export/trace.h"

#include "analyzers/pauses/pauses.h"
#include "analyzers/ranges.h"
#include "analyzers/series/measures.h"
#include "analyzers/wording.h"
#include "analyzers/words.h"
#include "tools/export/trace_events.h"
#include "tools/export/trace_spikes.h"
#include "tools/render/bands.h"
#include "tools/sections.h"

#include <inttypes.h>
#include <math.h>

// One process's part of the trace.
struct tracing {
    struct trace_events *events;
    struct analysis *analysis;
    int64_t pid;
};

static struct trace_track add_track(const struct tracing *tracing, const char *name)
{
    return trace_events_track(tracing->events, tracing->pid, NONE, name);
}

static json_t *stack_text(const struct recording *recording, uint32_t stack_id)
{
    g_autofree char *text = stack_id ? words_stack(recording, stack_id) : NULL;
    return value_text(text);
}

static json_t *state_text(enum activity activity)
{
    return value_text(activity ? activity_names[activity] : NULL);
}

static json_t *segment_details(const struct tracing *tracing, const struct segment *segment)
{
    const struct recording *recording = tracing->analysis->recording;
    if (segment->kind == KIND_WORKING)
        return NULL;
    uint64_t address = waiting_address(timeline_waiting(tracing->analysis),
                                       tracing->analysis->process_id, segment->lock);
    return json_pack("{so so so}", "state", state_text(segment->activity), "stack",
                     stack_text(recording, segment->stack_id), "lock",
                     address ? json_sprintf("0x%" PRIx64, address) : json_null());
}

// The time of each kind in a stretch whose order is unknown.
static json_t *totals_details(const struct segment *first, const struct segment *end)
{
    int64_t kind_ns[KIND_COUNT] = {0};
    for (const struct segment *segment = first; segment < end; segment++)
        kind_ns[segment->kind] += span_length(segment_span(segment));
    json_t *details = json_object();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        g_autofree char *key = kind_ns[kind] ? g_strconcat(kind_names[kind], "_ns", NULL) : NULL;
        if (key)
            json_object_set_new(details, key, value_integer(kind_ns[kind]));
    }
    return details;
}

static void put_thread(const struct tracing *tracing, const struct lane *lane)
{
    const struct recording *recording = tracing->analysis->recording;
    const struct timeline *timeline = timeline_of(tracing->analysis);
    const struct thread *thread = &recording->threads[lane->thread_id];
    g_autoptr(GArray) segments = g_array_new(false, false, sizeof(struct segment));
    lane_segments(lane, timeline->span, segments);
    if (segments->len == 0)
        return;
    struct trace_track track =
        trace_events_track(tracing->events, tracing->pid, thread->tid, thread->name);
    const struct segment *first = (const struct segment *)segments->data,
                         *last = first + segments->len;
    for (const struct segment *end; first < last; first = end) {
        end = stretch_end(first, last, DATED_KINDS);
        struct span span = {first->start_ns, end[-1].end_ns};
        if (first->estimated && !(first->kinds & DATED_KINDS))
            trace_events_slice(tracing->events, track, "totals", span, totals_details(first, end));
        else
            trace_events_slice(tracing->events, track, kind_names[first->kind], span,
                               segment_details(tracing, first));
    }
}

static void put_pause(const struct tracing *tracing, struct trace_track track,
                      const struct stop *stop)
{
    const struct recording *recording = tracing->analysis->recording;
    trace_events_slice(tracing->events, track, "pause", stop_span(stop),
                       json_pack("{so so so}", "cause", value_text(stop->cause), "tid",
                                 value_integer(recording->threads[stop->thread_id].tid), "stack",
                                 stack_text(recording, stop->stack_id)));
    if (span_length(stop->sync) == 0)
        return;
    const struct straggler *late = pauses_straggler(tracing->analysis, stop);
    trace_events_slice(tracing->events, track, "sync", stop->sync,
                       late ? json_pack("{so so so}", "straggler_tid",
                                        value_integer(recording->threads[late->thread_id].tid),
                                        "straggler_state", state_text(late->activity),
                                        "straggler_stack", stack_text(recording, late->stack_id))
                            : NULL);
}

static struct trace_track add_pause_track(const struct tracing *tracing, const struct stop *stop)
{
    if (stop->scope == SCOPE_PROCESS)
        return add_track(tracing, "pauses");
    const struct thread *thread = &tracing->analysis->recording->threads[stop->thread_id];
    g_autofree char *name =
        thread->tid != NONE
            ? g_strdup_printf("pauses of thread %" PRId64, thread->tid)
            : g_strconcat("pauses of ", thread->name ? thread->name : "a thread", NULL);
    return add_track(tracing, name);
}

// Pauses of single threads may overlap, so each such thread has a track for its own.
static void put_pauses(const struct tracing *tracing)
{
    const GArray *stops = timeline_of(tracing->analysis)->stops;
    g_autoptr(GHashTable) tids = g_hash_table_new(NULL, NULL); // by thread id + 1; 0 is the process
    for (size_t i = 0; i < stops->len; i++) {
        const struct stop *stop = &g_array_index(stops, struct stop, i);
        void *key = GUINT_TO_POINTER(stop->scope == SCOPE_PROCESS ? 0 : stop->thread_id + 1);
        if (!g_hash_table_contains(tids, key))
            g_hash_table_insert(tids, key, GUINT_TO_POINTER(add_pause_track(tracing, stop).tid));
        struct trace_track track = {tracing->pid, GPOINTER_TO_UINT(g_hash_table_lookup(tids, key))};
        put_pause(tracing, track, stop);
    }
}

// Without this, a stretch in which pauses were not watched would look free of them.
static void put_unwatched(const struct tracing *tracing)
{
    const struct timeline *timeline = timeline_of(tracing->analysis);
    g_autoptr(GArray) gaps = spans_new();
    ranges_gaps(timeline->pauses.covered, timeline->span, gaps);
    if (gaps->len == 0 || timeline->pauses.covered->len == 0)
        return;
    struct trace_track track = add_track(tracing, "pauses not watched");
    for (size_t i = 0; i < gaps->len; i++)
        trace_events_slice(tracing->events, track, "unknown", g_array_index(gaps, struct span, i),
                           NULL);
}

// Those that are about the process, numbered as in the verdict.
static void put_findings(const struct tracing *tracing)
{
    const GArray *findings = verdict_of(tracing->analysis->service)->list;
    for (size_t i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        if (finding->process_id != tracing->analysis->process_id)
            continue;
        g_auto(Wording) wording = wording_of_finding(tracing->analysis->recording, finding);
        g_autofree char *kind = finding_kind(finding);
        g_autofree char *name = g_strdup_printf("finding %zu: %s", i + 1, kind);
        trace_events_slice(tracing->events, add_track(tracing, name), wording.headline,
                           span_length(finding->worst) > 0 ? finding->worst
                                                           : timeline_of(tracing->analysis)->span,
                           json_pack("{so so}", "detail", value_text(wording.detail), "advice",
                                     value_text(wording.advice)));
    }
}

static void put_bands(const struct tracing *tracing)
{
    g_autoptr(json_t) bands = bands_json(tracing->analysis, SIZE_MAX, SIZE_MAX);
    size_t i, j;
    const json_t *band, *episode;
    json_array_foreach (bands, i, band) {
        struct trace_track track = add_track(tracing, member_text(band, "name"));
        json_array_foreach (json_object_get(band, "episodes"), j, episode)
            trace_events_slice(tracing->events, track, member_text(episode, "text"),
                               (struct span){member_integer(episode, "start_ns"),
                                             member_integer(episode, "end_ns")},
                               NULL);
    }
}

static void put_counter(const struct tracing *tracing, const struct measure *measure)
{
    const char *unit = measure_unit_names[measure->unit];
    g_autofree char *name =
        *unit ? g_strdup_printf("%s (%s)", measure->name, unit) : g_strdup(measure->name);
    struct span range = tracing->analysis->recording->range;
    for (size_t i = ranges_seek(measure->levels, range.start_ns); i < measure->levels->len; i++) {
        const struct level *level = &g_array_index(measure->levels, struct level, i);
        if (level->start_ns < range.end_ns && isfinite(level->value))
            trace_events_counter(tracing->events, tracing->pid, name,
                                 MAX(level->start_ns, range.start_ns), level->value);
    }
}

// What is given once, for the whole service.
static void put_overview(const struct tracing *tracing)
{
    trace_spikes(tracing->events, tracing->analysis, tracing->pid);
    put_bands(tracing);
    const GArray *measures = measures_of(tracing->analysis);
    for (size_t i = 0; i < measures->len; i++)
        put_counter(tracing, &g_array_index(measures, struct measure, i));
}

static void put_process(const struct tracing *tracing)
{
    put_pauses(tracing);
    put_unwatched(tracing);
    const struct timeline *timeline = timeline_of(tracing->analysis);
    for (size_t i = 0; i < timeline->lane_count; i++)
        put_thread(tracing, &timeline->lanes[i]);
}

size_t trace_print(FILE *out, struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    const struct header *header = &recording->header;
    struct trace_events events = trace_events_begin(
        out, header->start_ns,
        json_pack("{ss so so}", "version", PACKAGE_STRING, "subject", value_text(header->subject),
                  "origin_ns", value_integer(header->start_ns)));
    for (guint i = 0; i < analysis->processes->len; i++) {
        struct analysis *each = analysis_process(analysis, i);
        if (!each->process_id || !span_length(analysis_span(each)))
            continue;
        const struct process *process = &recording->processes[each->process_id];
        struct tracing tracing = {&events, each,
                                  trace_events_process(&events, process->pid, process->name)};
        put_findings(&tracing);
        if (each == verdict_leader(analysis->service))
            put_overview(&(struct tracing){&events, analysis, tracing.pid});
        put_process(&tracing);
    }
    trace_events_end(&events);
    return events.count;
}
