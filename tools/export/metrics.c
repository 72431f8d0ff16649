// A spike is counted as it ends, and a cause appears with its first spike.
#include "tools/export/metrics.h"

#include "analyzers/memory/memory.h"
#include "analyzers/mmu/curves.h"
#include "analyzers/spikes/requests.h"

#include <math.h>
#include <stdio.h>

// A dip must outlast the time between two scrapes.
#define RECENT_S 60

static const double bounds_s[] = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                  0.05,   0.1,     0.25,   0.5,   1,      2.5,   10};
static const int64_t windows_ns[] = {10 * NS_PER_MS, 100 * NS_PER_MS, NS_PER_S};
static const enum curve_id curves[] = {CURVE_STW, CURVE_RUNTIME, CURVE_EFFECTIVE};

// The least MMU that was measured in one second.
struct dip {
    int64_t second;
    double mmu;
};

struct lengths {
    bool is_known;
    double counts[G_N_ELEMENTS(bounds_s)], count, total_s;
};

struct metrics {
    char *label;
    struct lengths pauses, spikes, requests;
    struct lengths quick; // the latest quick requests that were timed
    GTree *causes;        // how many spikes each had
    struct summary total;
    double latency_s, bytes_per_s; // of memory, in the latest span
    struct dip dips[G_N_ELEMENTS(curves)][G_N_ELEMENTS(windows_ns)][RECENT_S];
};

struct metrics *metrics_new(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    char *dot = strrchr(name, '.');
    if (dot && dot != name)
        *dot = '\0';
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autoptr(GString) value = g_string_new(valid);
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\"", "\\\"", 0);
    g_string_replace(value, "\n", "\\n", 0);

    struct metrics *metrics = g_new0(struct metrics, 1);
    metrics->latency_s = metrics->bytes_per_s = NAN;
    metrics->causes = g_tree_new((GCompareFunc)strcmp);
    metrics->label = g_strdup_printf("target=\"%s\"", value->str);
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;
    g_tree_unref(metrics->causes);
    g_free(metrics->label);
    g_free(metrics);
}

static void add_lengths(struct lengths *lengths, int64_t each_ns, int64_t count)
{
    lengths->count += count;
    lengths->total_s += (double)each_ns * (double)count / NS_PER_S;
    for (size_t i = 0; i < G_N_ELEMENTS(bounds_s); i++)
        lengths->counts[i] += (double)each_ns / NS_PER_S <= bounds_s[i] ? count : 0;
}

static void add_pauses(struct metrics *metrics, const struct timeline *timeline, struct span span)
{
    metrics->pauses.is_known |= timeline->pauses.covered->len > 0;
    for (guint i = 0; i < timeline->stops->len; i++) {
        const struct stop *stop = &g_array_index(timeline->stops, struct stop, i);
        int64_t length_ns = span_length(stop_span(stop));
        if (span_contains(span, stop->end_ns))
            add_lengths(&metrics->pauses, length_ns, 1);
    }
}

static void add_scaled(struct lengths *lengths, const struct lengths *shape, double count)
{
    lengths->count += count;
    lengths->total_s += shape->total_s * count / shape->count;
    for (size_t i = 0; i < G_N_ELEMENTS(bounds_s); i++)
        lengths->counts[i] += shape->counts[i] * count / shape->count;
}

// Under load, quick requests are timed only now and then. The rest are taken to be like the latest
// that were.
static void add_requests(struct metrics *metrics, const struct recording *recording,
                         struct span span)
{
    struct lengths quick = {0};
    double untimed = 0;
    for (size_t i = 0; i < recording->histogram_bucket_count; i++) {
        const struct histogram_bucket *bucket = &recording->histogram_buckets[i];
        if (bucket->source != SOURCE_REQUESTS || !span_contains(span, bucket->end_ns - 1))
            continue;
        metrics->requests.is_known = true;
        // The last bucket has no top.
        int64_t middle_ns =
            bucket->low_ns + MIN(bucket->high_ns - bucket->low_ns, bucket->low_ns ?: INT64_MAX) / 2;
        if (requests_are_untimed(bucket)) {
            untimed += (double)bucket->count;
            if (metrics->quick.count == 0)
                add_lengths(&metrics->quick, bucket->high_ns, 1);
            continue;
        }
        add_lengths(&metrics->requests, middle_ns, bucket->count);
        if (middle_ns < SLOW_REQUEST_NS)
            add_lengths(&quick, middle_ns, bucket->count);
    }
    if (quick.count > 0)
        metrics->quick = quick;
    if (untimed > 0)
        add_scaled(&metrics->requests, &metrics->quick, untimed);
}

void metrics_add_spike(struct metrics *metrics, int64_t length_ns, const struct fact *cause)
{
    add_lengths(&metrics->spikes, length_ns, 1);
    char *name = cause ? strchr(cause->code, '.') + 1 : "unknown";
    g_tree_insert(metrics->causes, name,
                  GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_tree_lookup(metrics->causes, name)) + 1));
}

// The least of the windows that end in `span`; NAN if none of that length fits there.
static double least_ending_in(const struct curve *curve, struct span span, int64_t window_ns)
{
    struct point point =
        curve_measure(curve, (struct span){span.start_ns - window_ns, span.end_ns}, window_ns);
    bool whole = point.mmu.worst_count > 0 && span_length(point.mmu.worst[0].span) == window_ns;
    return whole ? point.mmu.worst[0].utilization : NAN;
}

void metrics_add_service(struct metrics *metrics, struct analysis *analysis, struct span span)
{
    add_pauses(metrics, timeline_of(analysis), span);
    add_requests(metrics, analysis->recording, span);
    int64_t second = span.end_ns / NS_PER_S + 1; // never 0, which marks an empty slot
    for (size_t c = 0; c < G_N_ELEMENTS(curves); c++) {
        g_autoptr(Curve) curve = curve_worst(analysis, curves[c]);
        for (size_t w = 0; curve && w < G_N_ELEMENTS(windows_ns); w++) {
            struct dip *dip = &metrics->dips[c][w][second % RECENT_S];
            double mmu = least_ending_in(curve, span, windows_ns[w]);
            *dip = (struct dip){second, dip->second == second ? fmin(dip->mmu, mmu) : mmu};
        }
    }
    span.start_ns = analysis->recording->range.start_ns;
    metrics->latency_s = memory_latency_ns(analysis, span) / NS_PER_S;
    metrics->bytes_per_s = memory_bytes_per_s(analysis, span);
}

void metrics_add_summary(struct metrics *metrics, const struct summary *summary)
{
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        metrics->total.kind_ns[kind] += summary->kind_ns[kind];
        metrics->total.known_ns[kind] += summary->known_ns[kind];
    }
}

struct page {
    FILE *stream;
    const char *label;
};

static void describe(struct page page, const char *name, const char *type, const char *help)
{
    fprintf(page.stream, "# HELP stallscope_%s %s\n# TYPE stallscope_%s %s\n", name, help, name,
            type);
}

// `labels` is empty, or begins with a comma.
static void put(struct page page, const char *name, const char *labels, double value)
{
    if (!isnan(value))
        fprintf(page.stream, "stallscope_%s{%s%s} %.15g\n", name, page.label, labels, value);
}

static void put_lengths(struct page page, const char *name, const char *help,
                        const struct lengths *lengths)
{
    describe(page, name, "histogram", help);
    g_autofree char *bucket = g_strconcat(name, "_bucket", NULL);
    g_autofree char *sum = g_strconcat(name, "_sum", NULL);
    g_autofree char *count = g_strconcat(name, "_count", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(bounds_s); i++) {
        g_autofree char *bound = g_strdup_printf(",le=\"%g\"", bounds_s[i]);
        put(page, bucket, bound, round(lengths->counts[i]));
    }
    put(page, bucket, ",le=\"+Inf\"", lengths->count);
    put(page, sum, "", lengths->total_s);
    put(page, count, "", lengths->count);
}

static gboolean put_cause(gpointer name, gpointer count, gpointer page)
{
    g_autofree char *labels = g_strdup_printf(",cause=\"%s\"", (const char *)name);
    put(*(struct page *)page, "spikes_total", labels, (double)GPOINTER_TO_SIZE(count));
    return false;
}

static void put_spikes(struct page page, const struct metrics *metrics)
{
    put_lengths(page, "spike_seconds", "Spikes that have ended.", &metrics->spikes);
    describe(page, "spikes_total", "counter", "Those spikes, by cause.");
    g_tree_foreach(metrics->causes, put_cause, &page);
}

static void put_mmu(struct page page, const struct metrics *metrics, int64_t now_ns)
{
    describe(page, "mmu_ratio", "gauge",
             "The least utilization of any window of that many seconds in the last minute.");
    for (size_t c = 0; c < G_N_ELEMENTS(curves); c++) {
        for (size_t w = 0; w < G_N_ELEMENTS(windows_ns); w++) {
            double least = NAN;
            for (size_t i = 0; i < RECENT_S; i++) {
                const struct dip *dip = &metrics->dips[c][w][i];
                if (dip->second && dip->second > now_ns / NS_PER_S - RECENT_S)
                    least = fmin(least, dip->mmu);
            }
            g_autofree char *labels =
                g_strdup_printf(",curve=\"%s\",window=\"%g\"", curve_names[curves[c]],
                                (double)windows_ns[w] / NS_PER_S);
            put(page, "mmu_ratio", labels, least);
        }
    }
}

static void put_kinds(struct page page, const struct summary *total)
{
    describe(page, "time_seconds_total", "counter",
             "Time of each kind, over all threads; for stw, wall time.");
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        g_autofree char *labels = g_strdup_printf(",kind=\"%s\"", kind_names[kind]);
        if (total->known_ns[kind] > 0)
            put(page, "time_seconds_total", labels, (double)total->kind_ns[kind] / NS_PER_S);
    }
}

char *metrics_text(const struct metrics *metrics, const struct metrics_state *state)
{
    const struct {
        const char *name, *type, *help;
        double value;
    } plain[] = {
        {"spike_ongoing_seconds", "gauge", "How long a spike that has not ended has lasted.",
         state->hang_s},
        {"memory_latency_seconds", "gauge", "The time of one load from memory, by the canary.",
         metrics->latency_s},
        {"memory_traffic_bytes_per_second", "gauge", "Memory traffic, by hardware counters.",
         metrics->bytes_per_s},
        {"lost_records_total", "counter", "Records that were dropped.", state->lost_records},
        {"cost_seconds_total", "counter", "CPU time that recording cost the target, estimated.",
         state->cost_s},
        {"trigger_hits_total", "counter", "Times that a --trigger condition held.",
         state->trigger_hits},
        {"updated_timestamp_seconds", "gauge", "When these figures were written.", state->wall_s},
    };
    char *text = NULL;
    size_t size;
    struct page page = {open_memstream(&text, &size), metrics->label};
    if (metrics->pauses.is_known)
        put_lengths(page, "pause_seconds", "Pauses, their sync phase included.", &metrics->pauses);
    if (metrics->requests.is_known)
        put_lengths(page, "request_seconds", "Requests, from arrival to reply.",
                    &metrics->requests);
    if (!isnan(state->hang_s) || metrics->spikes.count > 0)
        put_spikes(page, metrics);
    put_mmu(page, metrics, state->now_ns);
    put_kinds(page, &metrics->total);
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++) {
        describe(page, plain[i].name, plain[i].type, plain[i].help);
        put(page, plain[i].name, "", plain[i].value);
    }
    fclose(page.stream);
    return text;
}
