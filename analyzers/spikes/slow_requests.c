#include "analyzers/spikes/slow_requests.h"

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

GArray *slow_requests_narrow(const GArray *slow, const struct analysis *analysis)
{
    GArray *own = g_array_new(false, false, sizeof(struct slow_request));
    for (guint i = 0; i < slow->len; i++) {
        const struct slow_request *request = &g_array_index(slow, struct slow_request, i);
        if (!request->process_id || analysis_find(analysis, request->process_id))
            g_array_append_vals(own, request, 1);
    }
    return own;
}

static void *slow_requests_run(struct analysis *analysis)
{
    return analysis == analysis->all
               ? list_slow(analysis->recording)
               : slow_requests_narrow(slow_requests_of(analysis->all), analysis);
}

const GArray *slow_requests_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {slow_requests_run, (GDestroyNotify)g_array_unref};
    return analysis_result(analysis, &analyzer);
}
