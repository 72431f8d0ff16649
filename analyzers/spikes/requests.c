#include "analyzers/spikes/requests.h"

#include <math.h>

// The requests of one range of lengths. An interval that is partly loaded counts in part.
struct bin {
    struct span lengths;
    double count;
};

struct distribution {
    GHashTable *bins; // struct bin, by its span's start
    double timed, untimed;
    int64_t untimed_below_ns, longest_row_ns;
};

static void distribution_free(gpointer data)
{
    struct distribution *lengths = data;
    g_hash_table_unref(lengths->bins);
    g_free(lengths);
}

#define ALL_LISTENERS UINT32_MAX

static struct distribution *distribution_of(GHashTable *all, uint32_t listener_id)
{
    struct distribution *lengths = g_hash_table_lookup(all, GUINT_TO_POINTER(listener_id));
    if (lengths)
        return lengths;
    lengths = g_new(struct distribution, 1);
    *lengths = (struct distribution){
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free), .longest_row_ns = NONE};
    g_hash_table_insert(all, GUINT_TO_POINTER(listener_id), lengths);
    return lengths;
}

static void distribution_add(struct distribution *lengths, const struct histogram_bucket *bucket,
                             double count)
{
    if (requests_are_untimed(bucket)) {
        lengths->untimed += count;
        lengths->untimed_below_ns = bucket->high_ns;
        return;
    }
    struct bin *bin = g_hash_table_lookup(lengths->bins, &bucket->low_ns);
    if (!bin) {
        bin = g_memdup2(&(struct bin){{bucket->low_ns, bucket->high_ns}}, sizeof *bin);
        g_hash_table_insert(lengths->bins, &bin->lengths.start_ns, bin);
    }
    bin->count += count;
    lengths->timed += count;
}

// In order. The untimed requests are taken to be like the quick ones that were timed.
static GArray *distribution_bins(const struct distribution *lengths)
{
    GArray *bins = g_array_new(false, false, sizeof(struct bin));
    double quick = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, lengths->bins);
    for (struct bin *bin; g_hash_table_iter_next(&each, NULL, (gpointer *)&bin);) {
        g_array_append_vals(bins, bin, 1);
        quick += bin->lengths.end_ns <= lengths->untimed_below_ns ? bin->count : 0;
    }
    for (guint i = 0; i < bins->len; i++) {
        struct bin *bin = &g_array_index(bins, struct bin, i);
        if (quick > 0 && bin->lengths.end_ns <= lengths->untimed_below_ns)
            bin->count *= 1 + lengths->untimed / quick;
    }
    if (quick == 0 && lengths->untimed > 0)
        g_array_append_vals(bins, &(struct bin){{0, lengths->untimed_below_ns}, lengths->untimed},
                            1);
    g_array_sort(bins, time_compare);
    return bins;
}

// The length that `rank` requests do not exceed. `bins` is not empty.
static int64_t length_at(const GArray *bins, double rank)
{
    const struct bin *bin = (const struct bin *)bins->data, *last = bin + bins->len - 1;
    for (; bin < last && rank > bin->count; bin++)
        rank -= bin->count;
    // The last bucket of a histogram has no upper bound.
    int64_t width_ns = MIN(span_length(bin->lengths), bin->lengths.start_ns ?: SLOW_REQUEST_NS);
    return bin->lengths.start_ns + llround((double)width_ns * fmin(1, rank / bin->count));
}

// The longest slow request always has a row, which is more exact than its bucket.
static struct latency latency_of(const struct distribution *lengths)
{
    double count = lengths->timed + lengths->untimed;
    struct latency latency = {llround(count), llround(lengths->timed), NONE, NONE,
                              lengths->longest_row_ns};
    g_autoptr(GArray) bins = distribution_bins(lengths);
    if (bins->len == 0)
        return latency;
    if (latency.max_ns == NONE)
        latency.max_ns = length_at(bins, count);
    latency.p50_ns = MIN(latency.max_ns, length_at(bins, 0.5 * count));
    latency.p99_ns = MIN(latency.max_ns, length_at(bins, 0.99 * count));
    return latency;
}

// A recording may hold any numbers.
static bool is_sound(const struct histogram_bucket *bucket)
{
    return bucket->source == SOURCE_REQUESTS && bucket->count > 0 && bucket->count <= UINT32_MAX &&
           bucket->low_ns >= 0 && bucket->low_ns < MIN(bucket->high_ns, INT64_MAX / 2);
}

static void add_histogram(GHashTable *all, const struct recording *recording)
{
    for (size_t i = 0; i < recording->histogram_bucket_count; i++) {
        const struct histogram_bucket *bucket = &recording->histogram_buckets[i];
        const struct span interval = {bucket->start_ns, bucket->end_ns};
        int64_t loaded_ns = span_length(span_clip(interval, recording->range));
        if (!is_sound(bucket) || loaded_ns == 0)
            continue;
        double count = (double)bucket->count * (double)loaded_ns / (double)span_length(interval);
        distribution_add(distribution_of(all, ALL_LISTENERS), bucket, count);
        distribution_add(distribution_of(all, bucket->resource_id), bucket, count);
    }
}

static struct slow_request request_from(const struct exchange *row)
{
    struct span span = {CLAMP(row->last_arrival_ns, row->start_ns, row->end_ns), row->end_ns};
    int64_t unseen_ns = row->outcome == REQUEST_ANSWERED ? NONE : span.end_ns;
    return (struct slow_request){.span = span,
                                 .read_ns = row->read_ns == NONE
                                                ? unseen_ns
                                                : CLAMP(row->read_ns, span.start_ns, span.end_ns),
                                 .connection = row->connection,
                                 .quick_before = row->quick_before,
                                 .process_id = row->process_id,
                                 .listener_id = row->listener_id,
                                 .reader_id = row->reader_id,
                                 .sender_id = row->sender_id,
                                 .outcome = row->outcome};
}

// By connection and end. Of two that end together, the one that still waited was written first.
static int compare_sightings(const void *a, const void *b)
{
    const struct slow_request *left = a, *right = b;
    return time_compare(&left->connection, &right->connection)
               ?: time_compare(&left->span.end_ns, &right->span.end_ns)
                      ?: (right->outcome == REQUEST_WAITING) - (left->outcome == REQUEST_WAITING);
}

// Whether `row` is an earlier sight of the request that `last` ends. A connection has one at a
// time, but a start that is known to a tick may seem to lie before the previous reply.
static bool is_superseded(const struct slow_request *row, const struct slow_request *last)
{
    return row->outcome != REQUEST_ANSWERED && row->connection != NONE &&
           row->connection == last->connection && last->span.start_ns < row->span.end_ns;
}

// The last row of each request that was slow.
static GArray *list_slow(const struct recording *recording)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct slow_request));
    for (size_t i = 0; i < recording->exchange_count; i++) {
        const struct slow_request request = request_from(&recording->exchanges[i]);
        g_array_append_val(rows, request);
    }
    g_array_sort(rows, compare_sightings);
    GArray *slow = g_array_new(false, false, sizeof(struct slow_request));
    const struct slow_request *last = NULL;
    for (guint i = rows->len; i-- > 0;) {
        const struct slow_request *row = &g_array_index(rows, struct slow_request, i);
        if (last && is_superseded(row, last))
            continue;
        last = row;
        if (span_length(row->span) >= SLOW_REQUEST_NS)
            g_array_append_vals(slow, row, 1);
    }
    g_array_sort(slow, time_compare);
    return slow;
}

// What was read and never answered may have needed no answer.
static void add_longest(GHashTable *all, const struct slow_request *request)
{
    const struct span sure = {request->span.start_ns, request->outcome == REQUEST_ANSWERED
                                                          ? request->span.end_ns
                                                          : request->read_ns};
    if (span_length(sure) < SLOW_REQUEST_NS)
        return;
    struct distribution *both[] = {distribution_of(all, ALL_LISTENERS),
                                   distribution_of(all, request->listener_id)};
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++)
        both[i]->longest_row_ns = MAX(both[i]->longest_row_ns, span_length(sure));
}

static int compare_listeners(const void *a, const void *b)
{
    const struct listener_latency *left = a, *right = b;
    return time_compare(&right->latency.count, &left->latency.count)
               ?: (left->listener_id > right->listener_id) -
                      (left->listener_id < right->listener_id);
}

static void measure(struct requests *requests, const struct recording *recording)
{
    g_autoptr(GHashTable) all = g_hash_table_new_full(NULL, NULL, NULL, distribution_free);
    struct slow_request *slow = (struct slow_request *)requests->slow->data;
    add_histogram(all, recording);
    for (guint i = 0; i < requests->slow->len; i++)
        add_longest(all, &slow[i]);
    requests->latency = latency_of(distribution_of(all, ALL_LISTENERS));

    g_autofree int64_t *medians_ns = g_new(int64_t, recording->resource_count + 1);
    for (uint32_t id = 0; id == 0 || id < recording->resource_count; id++) {
        const struct distribution *lengths = g_hash_table_lookup(all, GUINT_TO_POINTER(id));
        medians_ns[id] = requests->latency.p50_ns;
        if (!lengths)
            continue;
        const struct listener_latency listener = {id, latency_of(lengths)};
        g_array_append_val(requests->listeners, listener);
        if (listener.latency.p50_ns != NONE)
            medians_ns[id] = listener.latency.p50_ns;
    }
    g_array_sort(requests->listeners, compare_listeners);
    for (guint i = 0; i < requests->slow->len; i++)
        slow[i].usual_ns = medians_ns[slow[i].listener_id];
}

static void requests_free(void *data)
{
    struct requests *requests = data;
    g_array_unref(requests->covered);
    g_array_unref(requests->listeners);
    g_array_unref(requests->slow);
    g_array_unref(requests->servers);
    g_free(requests);
}

static GArray *list_servers(const struct recording *recording)
{
    g_autofree bool *serves = g_new0(bool, recording->thread_count + 1);
    for (size_t i = 0; i < recording->exchange_count; i++)
        serves[recording->exchanges[i].reader_id] = serves[recording->exchanges[i].sender_id] =
            true;
    GArray *servers = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t id = 1; id < recording->thread_count; id++)
        if (serves[id])
            g_array_append_val(servers, id);
    return servers;
}

static enum evidence weakest_evidence(const struct recording *recording)
{
    enum evidence evidence = EVIDENCE_EXACT;
    for (size_t i = 0; i < recording->coverage_count; i++) {
        const struct coverage *row = &recording->coverage[i];
        const struct span span = {row->start_ns, row->end_ns == NONE ? INT64_MAX : row->end_ns};
        if (row->source == SOURCE_REQUESTS && span_length(span_clip(span, recording->range)) > 0)
            evidence = MAX(evidence, row->evidence);
    }
    return evidence;
}

static struct requests *of_recording(const struct analysis *all)
{
    const struct recording *recording = all->recording;
    struct requests *requests = g_new(struct requests, 1);
    *requests =
        (struct requests){.evidence = weakest_evidence(recording),
                          .covered = analysis_covered(all, SOURCE_REQUESTS, EVIDENCE_LOWER_BOUND),
                          .listeners = g_array_new(false, false, sizeof(struct listener_latency)),
                          .slow = list_slow(recording),
                          .servers = list_servers(recording)};
    measure(requests, recording);
    return requests;
}

static struct requests *narrow(const struct requests *whole, const struct analysis *analysis)
{
    struct requests *requests = g_memdup2(whole, sizeof *whole);
    g_array_ref(requests->listeners);
    requests->covered = analysis_covered(analysis, SOURCE_REQUESTS, EVIDENCE_LOWER_BOUND);
    requests->slow = g_array_new(false, false, sizeof(struct slow_request));
    for (guint i = 0; i < whole->slow->len; i++) {
        const struct slow_request *request = &g_array_index(whole->slow, struct slow_request, i);
        if (!request->process_id || analysis_find(analysis, request->process_id))
            g_array_append_vals(requests->slow, request, 1);
    }
    requests->servers = g_array_new(false, false, sizeof(uint32_t));
    for (guint i = 0; i < whole->servers->len; i++) {
        uint32_t id = g_array_index(whole->servers, uint32_t, i);
        if (analysis_find(analysis, analysis->recording->threads[id].process_id))
            g_array_append_val(requests->servers, id);
    }
    return requests;
}

static void *requests_run(struct analysis *analysis)
{
    struct requests *requests = NULL;
    if (analysis == analysis->all)
        requests = of_recording(analysis);
    else if (requests_of(analysis->all))
        requests = narrow(requests_of(analysis->all), analysis);
    if (requests && (requests->covered->len == 0 ||
                     (requests->listeners->len == 0 && requests->slow->len == 0)))
        g_clear_pointer(&requests, requests_free);
    return requests;
}

const struct requests *requests_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {requests_run, requests_free};
    return analysis_result(analysis, &analyzer);
}

// How many of the histograms' rows begin before a time.
static size_t buckets_before(const struct recording *recording, int64_t time_ns)
{
    size_t after = 0;
    for (size_t high = recording->histogram_bucket_count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (recording->histogram_buckets[middle].start_ns < time_ns)
            after = middle + 1;
        else
            high = middle;
    }
    return after;
}

struct latency requests_latency(const struct recording *recording, struct span span)
{
    g_autoptr(GHashTable) all = g_hash_table_new_full(NULL, NULL, NULL, distribution_free);
    struct distribution *lengths = distribution_of(all, ALL_LISTENERS);
    bool any_quick = false;
    for (size_t i = buckets_before(recording, span.end_ns); i-- > 0;) {
        const struct histogram_bucket *bucket = &recording->histogram_buckets[i];
        if (!is_sound(bucket) || bucket->end_ns > span.end_ns)
            continue;
        if (bucket->end_ns <= span.start_ns)
            break;
        distribution_add(lengths, bucket, (double)bucket->count);
        any_quick |= !requests_are_untimed(bucket) && bucket->high_ns <= SLOW_REQUEST_NS;
    }
    struct latency latency = latency_of(lengths);
    if (lengths->untimed > 0 && !any_quick)
        latency.p50_ns = latency.p99_ns = NONE;
    return latency;
}

int64_t requests_count_slower(const struct recording *recording, struct span span, int64_t least_ns)
{
    const struct histogram_bucket *buckets = recording->histogram_buckets;
    int64_t count = 0;
    for (size_t i = buckets_before(recording, span.end_ns); i-- > 0;) {
        if (!is_sound(&buckets[i]))
            continue;
        if (buckets[i].end_ns <= span.start_ns)
            break;
        count += buckets[i].low_ns >= least_ns ? buckets[i].count : 0;
    }
    return count;
}
