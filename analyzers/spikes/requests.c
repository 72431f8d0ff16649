#include "analyzers/spikes/requests.h"

#include "analyzers/ranges.h"
#include "analyzers/spikes/answers.h"
#include "analyzers/thresholds.h"

#include <math.h>

// The requests of one range of lengths. An interval that is partly loaded counts in part.
struct bin {
    struct span lengths;
    double count;
};

// Requests that the histogram has at a length, and that went on to a greater one.
struct move {
    int64_t from_ns, to_ns;
    double count;
};

struct distribution {
    GHashTable *bins; // struct bin, by its span's start
    GArray *moves;    // struct move
    double timed, untimed;
    int64_t untimed_below_ns, longest_row_ns;
};

static void distribution_free(gpointer data)
{
    struct distribution *lengths = data;
    g_hash_table_unref(lengths->bins);
    g_array_unref(lengths->moves);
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
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        g_array_new(false, false, sizeof(struct move)), .longest_row_ns = NONE};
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

// Takes a move's requests out of `bins`, which are in order: from where they were, or as near to
// that as any are left. Returns how many there were.
static double take_moved(GArray *bins, guint count, const struct move *move)
{
    struct bin *all = (struct bin *)bins->data;
    guint at = 0;
    while (at < count && all[at].lengths.end_ns <= move->from_ns)
        at++;
    double left = move->count;
    for (guint step = 0; step < 2 * count && left > 0; step++) {
        guint i = step % 2 ? at - 1 - step / 2 : at + step / 2;
        if (i >= count || all[i].lengths.start_ns > move->to_ns)
            continue;
        double taken = MIN(left, all[i].count);
        all[i].count -= taken;
        left -= taken;
    }
    return move->count - left;
}

static void apply_moves(GArray *bins, const GArray *moves)
{
    guint count = bins->len;
    for (guint i = 0; i < moves->len; i++) {
        const struct move *move = &g_array_index(moves, struct move, i);
        const struct bin moved = {{move->to_ns, move->to_ns}, take_moved(bins, count, move)};
        g_array_append_val(bins, moved);
    }
    guint kept = 0;
    for (guint i = 0; i < bins->len; i++)
        if (g_array_index(bins, struct bin, i).count > 0)
            g_array_index(bins, struct bin, kept++) = g_array_index(bins, struct bin, i);
    g_array_set_size(bins, kept);
    g_array_sort(bins, time_compare);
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
    apply_moves(bins, lengths->moves);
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

static bool is_lengthened(const struct gapped_answer *answer)
{
    return answer->request.span.end_ns > answer->replied_ns;
}

static struct move move_of(const struct gapped_answer *answer, int64_t end_ns)
{
    int64_t start_ns = answer->request.span.start_ns;
    return (struct move){answer->replied_ns - start_ns, end_ns - start_ns, (double)answer->weight};
}

// A new table of struct distribution, by listener. An answer with gaps ends at the last send that
// is surely its own, or if `is_generous`, at the last that may be.
static GHashTable *distributions_of(const struct recording *recording, const GArray *answers,
                                    bool is_generous)
{
    GHashTable *all = g_hash_table_new_full(NULL, NULL, NULL, distribution_free);
    add_histogram(all, recording);
    for (guint i = 0; i < answers->len; i++) {
        const struct gapped_answer *answer = &g_array_index(answers, struct gapped_answer, i);
        if (is_generous ? answer->is_stream : !is_lengthened(answer))
            continue;
        const struct move move =
            move_of(answer, is_generous ? answer->last_ns : answer->request.span.end_ns);
        g_array_append_val(distribution_of(all, ALL_LISTENERS)->moves, move);
        g_array_append_val(distribution_of(all, answer->request.listener_id)->moves, move);
    }
    return all;
}

// A new array by resource id: each listener's median, or else that of all.
static int64_t *medians_of(GHashTable *all, const struct recording *recording)
{
    int64_t *medians_ns = g_new(int64_t, recording->resource_count + 1);
    int64_t overall_ns = latency_of(distribution_of(all, ALL_LISTENERS)).p50_ns;
    for (uint32_t id = 0; id == 0 || id < recording->resource_count; id++) {
        const struct distribution *lengths = g_hash_table_lookup(all, GUINT_TO_POINTER(id));
        int64_t own_ns = lengths ? latency_of(lengths).p50_ns : NONE;
        medians_ns[id] = own_ns == NONE ? overall_ns : own_ns;
    }
    return medians_ns;
}

static int compare_ends(const void *a, const void *b)
{
    const struct slow_request *left = a, *right = b;
    return time_compare(&left->connection, &right->connection)
               ?: time_compare(&left->span.end_ns, &right->span.end_ns);
}

// Puts the answers that went on among the slow requests, in the place of their beginnings. Only
// some of those that are alike may be seen to be held up, so all of them make their yardstick.
static void add_lengthened(GArray *slow, const GArray *answers, const struct recording *recording)
{
    g_autoptr(GHashTable) generous = distributions_of(recording, answers, true);
    g_autofree int64_t *medians_ns = medians_of(generous, recording);
    g_autoptr(GArray) begun = g_array_copy(slow);
    g_array_sort(begun, compare_ends);
    g_array_set_size(slow, 0);
    for (guint i = 0; i < answers->len; i++) {
        const struct gapped_answer *answer = &g_array_index(answers, struct gapped_answer, i);
        struct slow_request request = answer->request, beginning = answer->request;
        if (!is_lengthened(answer))
            continue;
        request.usual_ns = medians_ns[request.listener_id];
        g_array_append_val(slow, request);
        beginning.span.end_ns = answer->replied_ns;
        guint at;
        if (g_array_binary_search(begun, &beginning, compare_ends, &at))
            g_array_index(begun, struct slow_request, at).span.start_ns = answer->replied_ns;
    }
    for (guint i = 0; i < begun->len; i++)
        if (span_length(g_array_index(begun, struct slow_request, i).span) > 0)
            g_array_append_val(slow, g_array_index(begun, struct slow_request, i));
    g_array_sort(slow, time_compare);
}

static int64_t count_resumed(const GArray *answers)
{
    int64_t count = 0;
    for (guint i = 0; i < answers->len; i++) {
        const struct gapped_answer *answer = &g_array_index(answers, struct gapped_answer, i);
        if (answer->last_ns > answer->request.span.end_ns &&
            answer->last_ns - answer->request.span.start_ns >= SPIKE_LEAST_NS)
            count += answer->weight;
    }
    return count;
}

static void measure(struct requests *requests, const struct recording *recording)
{
    const GArray *answers = requests->answers;
    g_autoptr(GHashTable) all = distributions_of(recording, answers, false);
    g_autofree int64_t *medians_ns = medians_of(all, recording);
    for (guint i = 0; i < requests->slow->len; i++) {
        struct slow_request *request = &g_array_index(requests->slow, struct slow_request, i);
        request->usual_ns = medians_ns[request->listener_id];
    }
    if (answers->len > 0)
        add_lengthened(requests->slow, answers, recording);
    for (guint i = 0; i < requests->slow->len; i++)
        add_longest(all, &g_array_index(requests->slow, struct slow_request, i));
    requests->latency = latency_of(distribution_of(all, ALL_LISTENERS));
    requests->resumed = count_resumed(answers);

    for (uint32_t id = 0; id == 0 || id < recording->resource_count; id++) {
        const struct distribution *lengths = g_hash_table_lookup(all, GUINT_TO_POINTER(id));
        if (lengths)
            g_array_append_vals(requests->listeners,
                                &(struct listener_latency){id, latency_of(lengths)}, 1);
    }
    g_array_sort(requests->listeners, compare_listeners);
}

static void requests_free(void *data)
{
    struct requests *requests = data;
    g_array_unref(requests->covered);
    g_array_unref(requests->listeners);
    g_array_unref(requests->slow);
    g_array_unref(requests->answers);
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

static struct requests *of_recording(struct analysis *all)
{
    const struct recording *recording = all->recording;
    struct requests *requests = g_new(struct requests, 1);
    *requests =
        (struct requests){.evidence = weakest_evidence(recording),
                          .covered = analysis_covered(all, SOURCE_REQUESTS, EVIDENCE_LOWER_BOUND),
                          .listeners = g_array_new(false, false, sizeof(struct listener_latency)),
                          .slow = g_array_copy((GArray *)slow_requests_of(all)),
                          .answers = answers_with_gaps(all),
                          .servers = list_servers(recording)};
    measure(requests, recording);
    return requests;
}

static struct requests *narrow(const struct requests *whole, const struct analysis *analysis)
{
    struct requests *requests = g_memdup2(whole, sizeof *whole);
    g_array_ref(requests->listeners);
    g_array_ref(requests->answers);
    requests->covered = analysis_covered(analysis, SOURCE_REQUESTS, EVIDENCE_LOWER_BOUND);
    requests->slow = slow_requests_narrow(whole->slow, analysis);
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
    return TIMES_SEEK(recording->histogram_buckets, recording->histogram_bucket_count, time_ns);
}

struct latency requests_latency(const struct requests *requests, const struct recording *recording,
                                struct span span)
{
    const GArray *answers = requests->answers;
    g_autoptr(GHashTable) all = g_hash_table_new_full(NULL, NULL, NULL, distribution_free);
    struct distribution *lengths = distribution_of(all, ALL_LISTENERS);
    bool any_quick = false;
    struct span counted = {INT64_MAX, INT64_MIN};
    for (size_t i = buckets_before(recording, span.end_ns); i-- > 0;) {
        const struct histogram_bucket *bucket = &recording->histogram_buckets[i];
        if (!is_sound(bucket) || bucket->end_ns > span.end_ns)
            continue;
        if (bucket->end_ns <= span.start_ns)
            break;
        distribution_add(lengths, bucket, (double)bucket->count);
        any_quick |= !requests_are_untimed(bucket) && bucket->high_ns <= SLOW_REQUEST_NS;
        counted = (struct span){bucket->start_ns, MAX(counted.end_ns, bucket->end_ns)};
    }
    for (guint i = 0; i < answers->len; i++) {
        const struct gapped_answer *answer = &g_array_index(answers, struct gapped_answer, i);
        if (!is_lengthened(answer) || !span_contains(counted, answer->replied_ns))
            continue;
        const struct move move = move_of(answer, answer->request.span.end_ns);
        g_array_append_val(lengths->moves, move);
    }
    struct latency latency = latency_of(lengths);
    if (lengths->untimed > 0 && !any_quick)
        latency.p50_ns = latency.p99_ns = NONE;
    return latency;
}

GArray *requests_intervals(const struct recording *recording)
{
    GArray *intervals = spans_new();
    int64_t done_ns = INT64_MIN;
    for (size_t i = 0; i < recording->histogram_bucket_count; i++) {
        const struct histogram_bucket *bucket = &recording->histogram_buckets[i];
        struct span interval = {bucket->start_ns, bucket->end_ns};
        if (bucket->source == SOURCE_REQUESTS && interval.start_ns >= done_ns &&
            span_length(span_clip(interval, recording->range)) > 0) {
            g_array_append_val(intervals, interval);
            done_ns = interval.end_ns;
        }
    }
    return intervals;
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
