#include "profiler/import/perf/perf_events.h"

#include "profiler/import/notes.h"

#include <math.h>
#include <string.h>

#define EVENT_LIMIT 10000
#define SAMPLES_HELD 50000 // at the start of a dump, from which the factors are estimated
#define RATIOS_NEEDED 8    // for an estimate
#define LONGEST_PERIOD_NS NS_PER_S
// A core runs at 0.4 to 6.5 GHz. An estimate outside that comes from threads that mostly slept.
#define LEAST_CYCLE_NS (1 / 6.5)
#define MOST_CYCLE_NS (1 / 0.4)
#define USUAL_CYCLE_NS (1 / 3.0)

struct held {
    struct sample sample;
    struct perf_event *event;
};

struct perf_events {
    struct job *job;
    GHashTable *by_name; // struct perf_event
    GString *key;
    char *clock;  // the plain name of the events that measure time on a CPU
    GArray *held; // struct held; NULL once the factors are settled
};

static void free_event(void *pointer)
{
    struct perf_event *event = pointer;
    g_array_unref(event->ratios);
    g_free(event->name);
    g_free(event);
}

struct perf_events *perf_events_new(struct job *job)
{
    struct perf_events *events = g_new(struct perf_events, 1);
    *events = (struct perf_events){
        job, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_event), g_string_new(NULL),
        NULL, g_array_new(false, false, sizeof(struct held))};
    return events;
}

static bool is_cycles(const char *plain)
{
    static const char *const names[] = {"cycles", "cpu-cycles", "cpu_cycles", "ref-cycles", NULL};
    return names_find(names, plain) >= 0;
}

// Without a core's PMU, terms or modifiers: "cycles" for "cpu_atom/cycles/P", "cycles/freq=9/" or
// "cycles:u". Other PMUs, such as a cache's, count cycles that are no core's.
static char *plain_name(const char *name)
{
    static const char *const cores[] = {"cpu/*",          "cpu_core/*", "cpu_atom/*",
                                        "cpu_lowpower/*", "armv*/*",    "apple_*/*"};
    const char *start = name;
    for (size_t i = 0; i < G_N_ELEMENTS(cores); i++)
        if (g_pattern_match_simple(cores[i], name))
            start = strchr(name, '/') + 1;
    return g_strndup(start, strcspn(start, ":/,"));
}

static enum event_kind kind_of(struct perf_events *events, const char *name, const char *plain)
{
    bool is_clock = is_cycles(plain) || g_str_has_suffix(plain, "-clock") || !*name;
    // Two clocks at once would count the same time twice.
    if (is_clock && !events->clock)
        events->clock = g_strdup(plain);
    if (is_clock && g_str_equal(events->clock, plain))
        return EVENT_CLOCK;
    if (g_str_has_prefix(name, "sched:sched_switch") || g_str_equal(plain, "cs") ||
        g_str_equal(plain, "context-switches"))
        return EVENT_SWITCH;
    return EVENT_OTHER;
}

static int compare_ratios(gconstpointer a, gconstpointer b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Gaps in which a thread slept are too long, so the lower quartile is nearer than the median.
static double estimate(GArray *ratios)
{
    g_array_sort(ratios, compare_ratios);
    return ratios->len < RATIOS_NEEDED ? 0 : g_array_index(ratios, double, ratios->len / 4);
}

static void find_factor(struct perf_events *events, struct perf_event *event)
{
    struct job *job = events->job;
    if (event->has_periods && g_str_has_suffix(events->clock, "-clock")) {
        event->ns_per_count = 1;
        return;
    }
    double factor = estimate(event->ratios);
    if (event->has_periods && is_cycles(events->clock)) {
        bool measured = factor >= LEAST_CYCLE_NS && factor <= MOST_CYCLE_NS;
        event->ns_per_count = measured ? factor : USUAL_CYCLE_NS;
        job_note(
            job, &note_perf_script_estimated_cycles, event->name,
            NOTE_NUMBER("ghz", 1 / event->ns_per_count),
            NOTE_TEXT("basis", measured ? "by the spacing of its samples" : "which is a guess"));
    } else if (factor > 0 && factor <= LONGEST_PERIOD_NS) {
        event->ns_per_count = factor;
        job_note(job, &note_perf_script_estimated, NULL);
    }
}

static void settle(struct perf_events *events, struct perf_event *event)
{
    if (event->kind == EVENT_CLOCK)
        find_factor(events, event);
    writer_put(events->job->writer, TABLE_EVENT,
               &(struct event){event->id, event->kind, *event->name ? event->name : "samples",
                               event->ns_per_count ? "ns" : "events"});
}

struct perf_event *perf_events_find(struct perf_events *events, const struct perf_header *header)
{
    enum { NAME_BYTES = 500 };
    GString *name = g_string_truncate(events->key, 0);
    g_string_append_len(name, header->event.start, (gssize)MIN(header->event.length, NAME_BYTES));
    struct perf_event *event = g_hash_table_lookup(events->by_name, name->str);
    if (event)
        return event;
    if (g_hash_table_size(events->by_name) == EVENT_LIMIT) {
        job_fail(events->job, "it has over %d kinds of event, which is the limit", EVENT_LIMIT);
        return NULL;
    }
    g_autofree char *plain = plain_name(name->str);
    event = g_new(struct perf_event, 1);
    *event = (struct perf_event){.id = writer_new_id(events->job->writer, TABLE_EVENT),
                                 .kind = kind_of(events, name->str, plain),
                                 .wakes = g_str_has_prefix(name->str, "sched:sched_wak"),
                                 .name = g_strdup(name->str),
                                 .has_periods = header->period != NONE,
                                 .ratios = g_array_new(false, false, sizeof(double))};
    g_hash_table_insert(events->by_name, event->name, event);
    if (!events->held)
        settle(events, event);
    return event;
}

static void write_sample(struct perf_events *events, struct held held)
{
    if (held.event->ns_per_count) {
        double weight_ns = (double)held.sample.weight * held.event->ns_per_count;
        held.sample.weight = llround(CLAMP(weight_ns, 1, PERF_PERIOD_LIMIT));
    }
    writer_put(events->job->writer, TABLE_SAMPLE, &held.sample);
}

static void release(struct perf_events *events)
{
    g_autoptr(GArray) held = g_steal_pointer(&events->held);
    g_autoptr(GList) all = g_hash_table_get_values(events->by_name);
    for (const GList *event = all; event; event = event->next)
        settle(events, event->data);
    for (guint i = 0; i < held->len; i++)
        write_sample(events, g_array_index(held, struct held, i));
}

void perf_events_put(struct perf_events *events, struct perf_event *event,
                     struct perf_thread *thread, int64_t time_ns, int64_t period, uint32_t stack_id)
{
    struct held held = {{.time_ns = time_ns,
                         .weight = period == NONE || event->kind == EVENT_SWITCH ? 1 : period,
                         .thread_id = thread->id,
                         .event_id = event->id,
                         .stack_id = stack_id},
                        event};
    if (!events->held) {
        write_sample(events, held);
        return;
    }
    if (event->kind == EVENT_CLOCK) {
        // Each CPU's idle task has tid 0, and a dump may have no tids.
        if (thread->event_id == event->id && time_ns > thread->sampled_ns && period != 0 &&
            thread->tid > 0) {
            double ratio = (double)(time_ns - thread->sampled_ns) / (double)held.sample.weight;
            g_array_append_val(event->ratios, ratio);
        }
        thread->event_id = time_ns == NONE ? 0 : event->id;
        thread->sampled_ns = time_ns;
    }
    g_array_append_val(events->held, held);
    if (events->held->len == SAMPLES_HELD)
        release(events);
}

void perf_events_end(struct perf_events *events)
{
    if (events->held)
        release(events);
    g_hash_table_unref(events->by_name);
    g_string_free(events->key, true);
    g_free(events->clock);
    g_free(events);
}
