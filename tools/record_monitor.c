#include "tools/record_monitor.h"

#include "profiler/host/clock.h"
#include "schema/reader.h"
#include "tools/condition.h"
#include "tools/export/metrics.h"
#include "tools/notes.h"
#include "tools/record_lookout.h"
#include "tools/record_retention.h"
#include "tools/record_summaries.h"
#include "tools/record_suspects.h"
#include "tools/watch_line.h"

#include <math.h>

#define LEAST_PERIOD_NS NS_PER_S
#define MOST_PERIOD_NS (10 * NS_PER_S)
#define REST_PER_WORK 50 // so that watching takes 2% of a CPU
// The memory verdict knows what is calm from this much of the readings.
#define BASELINE_NS (1800 * NS_PER_S)
#define MOST_PATIENCE_NS (30 * NS_PER_S)
#define BLIND_NS (60 * NS_PER_S) // a service may take a while to be asked anything

struct monitor {
    const struct record_options *options;
    struct writer *writer;
    struct profiler *profiler;
    struct reader *reader;
    struct retention *retention;
    struct summaries *summaries;
    struct metrics *metrics;
    struct metrics_file *metrics_file;
    struct lookout *lookout;
    struct log *log;

    int64_t watched_ns;  // what lies before has been summarised
    int64_t lookback_ns; // how far before that an analysis must see
    int64_t due_ns;

    // Up to where the update in hand will watch; NONE if it is the lookout's alone.
    int64_t planned_ns;
    int64_t expiry_cpu_ns;
};

struct monitor *monitor_new(const struct record_options *options, struct writer *writer,
                            struct profiler *profiler, struct metrics_file *metrics_file,
                            struct log *log)
{
    if (!options->keep_ns && options->triggers->len == 0 && !options->metrics)
        return NULL;
    struct monitor *monitor = g_new(struct monitor, 1);
    int64_t start_ns = writer_header(writer)->start_ns;
    int64_t patience_ns = options->keep_ns
                              ? CLAMP(options->keep_ns / 2, LEAST_PERIOD_NS, MOST_PATIENCE_NS)
                              : MOST_PATIENCE_NS;
    *monitor = (struct monitor){
        .options = options,
        .writer = writer,
        .profiler = profiler,
        .retention = retention_new(options, writer, profiler),
        .summaries = options->keep_ns && options->output ? summaries_new(writer) : NULL,
        .metrics = options->metrics ? metrics_new(options->metrics) : NULL,
        .metrics_file = metrics_file,
        .lookout = lookout_new(writer, patience_ns),
        .log = log,
        .watched_ns = start_ns,
        .lookback_ns = MAX(NS_PER_S, record_options_longest_window(options)),
        .due_ns = start_ns + NS_PER_S + SETTLE_NS};
    return monitor;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    reader_free(monitor->reader);
    lookout_free(monitor->lookout);
    retention_free(monitor->retention);
    summaries_free(monitor->summaries);
    metrics_free(monitor->metrics);
    g_free(monitor);
}

static struct recording *load_latest(struct monitor *monitor, GError **error)
{
    if (!monitor->reader && !(monitor->reader = reader_of_writer(monitor->writer, error)))
        return NULL;
    if (!monitor->options->keep_ns)
        reader_limit_history(monitor->reader, BASELINE_NS);
    struct span range = {monitor->watched_ns - monitor->lookback_ns, INT64_MAX};
    struct recording *latest = reader_load(monitor->reader, range, error);

    // A pause is written when it ends, and a long one must be seen whole.
    int64_t start_ns = range.start_ns;
    for (size_t i = 0; latest && i < latest->pause_count; i++)
        if (latest->pauses[i].end_ns >= monitor->watched_ns)
            start_ns = MIN(start_ns, latest->pauses[i].start_ns);
    if (start_ns == range.start_ns)
        return latest;
    recording_free(latest);
    return reader_load(monitor->reader, (struct span){start_ns, INT64_MAX}, error);
}

static void summarise(struct monitor *monitor, struct analysis *subject, struct span fresh)
{
    for (int64_t start_ns = fresh.start_ns; start_ns < fresh.end_ns; start_ns += NS_PER_S) {
        struct span second = {start_ns, MIN(start_ns + NS_PER_S, fresh.end_ns)};
        struct summary summary = {0};
        summary_add(&summary, subject, second);
        if (monitor->summaries)
            summaries_put(monitor->summaries, &summary, second);
        if (monitor->metrics)
            metrics_add_summary(monitor->metrics, &summary);
    }
    if (monitor->metrics)
        metrics_add_service(monitor->metrics, subject, fresh);
}

static void write_metrics(struct monitor *monitor, const struct recording *latest)
{
    struct metrics_state state = {
        .now_ns = latest->range.end_ns,
        .wall_s = (double)clock_read_ns(CLOCK_REALTIME) / NS_PER_S,
        .lost_records = (double)profiler_status(monitor->profiler).lost,
        .cost_s = (double)latest->header.cost_ns / NS_PER_S,
        .hang_s = lookout_can_see(monitor->lookout)
                      ? (double)lookout_hang_ns(monitor->lookout) / NS_PER_S
                      : NAN,
        .trigger_hits = monitor->options->triggers->len
                            ? (double)retention_hit_count(monitor->retention)
                            : NAN};
    metrics_file_replace(monitor->metrics_file, metrics_text(monitor->metrics, &state));
}

bool monitor_plan(struct monitor *monitor, bool last)
{
    int64_t end_ns = writer_header(monitor->writer)->end_ns;
    bool looks = lookout_plan(monitor->lookout, last);
    monitor->planned_ns = NONE;
    if (!last && end_ns < monitor->due_ns)
        return looks;
    int64_t seconds = (end_ns - SETTLE_NS - monitor->watched_ns) / NS_PER_S;
    monitor->planned_ns = last ? end_ns : monitor->watched_ns + seconds * NS_PER_S;
    int64_t cut_ns = monitor->options->output
                         ? MIN(monitor->watched_ns, lookout_judged_ns(monitor->lookout)) -
                               monitor->options->keep_ns
                         : lookout_history_ns(monitor->lookout);
    retention_plan(monitor->retention, monitor->watched_ns, cut_ns);
    return true;
}

bool monitor_expire(struct monitor *monitor, GError **error)
{
    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool done = monitor->planned_ns == NONE || retention_expire(monitor->retention, error);
    monitor->expiry_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    return done;
}

static void tell(void *data, struct analysis *subject, const struct sighting *sighting)
{
    struct monitor *monitor = data;
    if (monitor->log) {
        struct words_clock clock = {clock_now_ns(), clock_read_ns(CLOCK_REALTIME)};
        enum line_form form = monitor->options->as_json       ? LINE_JSON
                              : log_is_terminal(monitor->log) ? LINE_TERMINAL
                                                              : LINE_LOG;
        log_add(monitor->log, watch_line(subject, sighting, clock, form));
    }
    if (sighting->state == SIGHTING_GOES_ON)
        return;
    if (monitor->options->output)
        retention_keep_spike(monitor->retention, subject, sighting);
    if (monitor->metrics)
        metrics_add_spike(monitor->metrics, span_length(sighting->span),
                          sighting->spike ? sighting->spike->cause : NULL);
}

static bool follow_figures(struct monitor *monitor, GError **error)
{
    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - monitor->expiry_cpu_ns;
    g_autoptr(Recording) latest = load_latest(monitor, error);
    if (!latest)
        return false;

    struct span fresh = {monitor->watched_ns, monitor->planned_ns};
    g_autoptr(Service) service = service_new(latest, &ANALYSIS_DEFAULTS);
    retention_watch(monitor->retention, service);
    if (monitor->summaries || monitor->metrics)
        summarise(monitor, service->subject, fresh);
    if (monitor->metrics)
        write_metrics(monitor, latest);
    monitor->watched_ns = fresh.end_ns;

    int64_t rest_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) * REST_PER_WORK;
    int64_t keep_ns = monitor->options->keep_ns;
    int64_t most_ns =
        keep_ns ? CLAMP(keep_ns / 2, LEAST_PERIOD_NS, MOST_PERIOD_NS) : MOST_PERIOD_NS;
    monitor->due_ns = fresh.end_ns + SETTLE_NS + CLAMP(rest_ns, LEAST_PERIOD_NS, most_ns);
    return true;
}

bool monitor_update(struct monitor *monitor, GError **error)
{
    if (!lookout_look(monitor->lookout, tell, monitor, error))
        return false;
    if (monitor->planned_ns == NONE)
        return true;
    if (monitor->log && !lookout_can_see(monitor->lookout) &&
        monitor->planned_ns > writer_header(monitor->writer)->start_ns + BLIND_NS)
        writer_add_note(monitor->writer, &note_spikes_unseen, 0, NONE, NULL);
    if (monitor->options->output)
        return follow_figures(monitor, error);
    monitor->watched_ns = monitor->planned_ns;
    monitor->due_ns = monitor->planned_ns + MOST_PERIOD_NS;
    return true;
}
