#include "profiler/sources/requests/request_rows.h"

#include "profiler/session/waits.h"
#include "profiler/sources/requests/hooks.h"

// So many of the longest waits are written again as they go on, of the read and of the unread.
#define REPEATED_WAITS 16
#define REPEAT_PERIOD_NS NS_PER_S

struct waiting {
    struct request_message request;
    struct exchange row;
    int64_t written_ns; // the end that its latest row has
};

struct request_rows {
    struct session *session;
    GPtrArray *waiting;        // struct waiting, as of the latest sweep
    GHashTable *by_connection; // those that have had no reply since
    struct listener_names listeners;
    struct request_lengths written;
};

struct request_rows *request_rows_new(struct session *session)
{
    struct request_rows *rows = g_new0(struct request_rows, 1);
    rows->session = session;
    rows->waiting = g_ptr_array_new_with_free_func(g_free);
    rows->by_connection = g_hash_table_new(g_int64_hash, g_int64_equal);
    return rows;
}

void request_rows_free(struct request_rows *rows)
{
    if (!rows)
        return;
    g_hash_table_unref(rows->by_connection);
    g_ptr_array_unref(rows->waiting);
    g_free(rows);
}

static bool is_named(const struct listener_name *name)
{
    return name->port || name->path[0] || name->path[1];
}

static uint32_t listener_id(struct request_rows *rows, uint32_t slot)
{
    if (slot == 0 || slot >= LISTENER_SLOTS)
        return 0;
    const struct listener_name *name = &rows->listeners.names[slot];
    if (!is_named(name)) {
        g_autoptr(GString) all = session_iterate(rows->session, REQUESTS_OBJECT, "listener_names");
        if (all && all->len == sizeof rows->listeners)
            memcpy(&rows->listeners, all->str, all->len);
        if (!is_named(name))
            return 0;
    }
    g_autofree char *text = name->port ? g_strdup_printf(":%llu", name->port)
                                       : g_strdup_printf("%c%.*s", name->path[0] ?: '@',
                                                         LISTENER_PATH_BYTES - 1, name->path + 1);
    return session_resource(rows->session, RESOURCE_LISTENER, text);
}

static uint32_t thread_id(struct request_rows *rows, uint32_t tid)
{
    const struct live_thread *thread = tid ? session_thread(rows->session, (pid_t)tid) : NULL;
    return thread ? thread->row.id : 0;
}

static struct exchange row_of(struct request_rows *rows, const struct request_message *request,
                              enum request_outcome outcome)
{
    const struct live_process *process = session_process(rows->session, (pid_t)request->ids.pid);
    return (struct exchange){.start_ns = (int64_t)request->start_ns,
                             .end_ns = (int64_t)request->end_ns,
                             .last_arrival_ns = (int64_t)request->since_ns,
                             .read_ns = (int64_t)request->read_ns ?: NONE,
                             .connection = (int64_t)request->connection,
                             .process_id = process ? process->row.id : 0,
                             .reader_id = thread_id(rows, request->reader),
                             .sender_id = thread_id(rows, request->ids.tid),
                             .outcome = outcome,
                             .quick_before = request->quick_before};
}

static void put(struct request_rows *rows, struct exchange row, uint32_t slot)
{
    row.listener_id = listener_id(rows, slot);
    writer_put(session_writer(rows->session), TABLE_REQUEST, &row);
}

// Takes out the wait that `request` is a later sight of, if there is one.
static const struct waiting *take_earlier(struct request_rows *rows,
                                          const struct request_message *request)
{
    const struct waiting *earlier = g_hash_table_lookup(rows->by_connection, &request->connection);
    if (!earlier || request->since_ns >= earlier->request.end_ns)
        return NULL;
    g_hash_table_remove(rows->by_connection, &request->connection);
    return earlier;
}

void request_rows_add_reply(struct request_rows *rows, const struct request_message *reply)
{
    take_earlier(rows, reply);
    put(rows, row_of(rows, reply, REQUEST_ANSWERED), reply->slot);
}

void request_rows_add_resumption(struct request_rows *rows,
                                 const struct resumption_message *message)
{
    const struct exchange request = row_of(rows, &message->request, REQUEST_ANSWERED);
    const struct resumption row = {.start_ns = (int64_t)message->paused_ns,
                                   .end_ns = request.end_ns,
                                   .arrival_ns = request.last_arrival_ns,
                                   .read_ns = request.read_ns,
                                   .replied_ns = (int64_t)message->replied_ns,
                                   .connection = request.connection,
                                   .process_id = request.process_id,
                                   .listener_id = listener_id(rows, message->request.slot),
                                   .reader_id = request.reader_id,
                                   .sender_id = thread_id(rows, message->sender),
                                   .number = message->number,
                                   .weight = message->weight,
                                   .quick_before = request.quick_before};
    writer_put(session_writer(rows->session), TABLE_RESUMPTION, &row);
}

static bool goes_on(const struct request_rows *rows, const struct waiting *wait)
{
    return g_hash_table_lookup(rows->by_connection, &wait->request.connection) == wait;
}

static void write_gone(struct request_rows *rows)
{
    for (guint i = 0; i < rows->waiting->len; i++) {
        struct waiting *wait = rows->waiting->pdata[i];
        wait->row.outcome = REQUEST_UNANSWERED;
        if (goes_on(rows, wait))
            put(rows, wait->row, wait->request.slot);
    }
    g_hash_table_remove_all(rows->by_connection);
}

static int compare_waits(gconstpointer a, gconstpointer b)
{
    const struct waiting *const *left = a, *const *right = b;
    return time_compare(&(*left)->row.last_arrival_ns, &(*right)->row.last_arrival_ns);
}

static bool is_due(const struct waiting *wait)
{
    return wait->row.end_ns - wait->written_ns >=
           MIN(REPEAT_PERIOD_NS, wait->written_ns - wait->row.last_arrival_ns);
}

void request_rows_add_sweep(struct request_rows *rows, const GString *messages)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t at = 0; at + sizeof(struct request_message) <= messages->len;
         at += sizeof(struct request_message)) {
        struct request_message *request = (void *)(messages->str + at);
        if (!g_hash_table_add(seen, &request->connection)) // several processes hold its socket
            continue;
        struct waiting *wait = g_new(struct waiting, 1);
        wait->request = *request;
        const struct waiting *earlier = take_earlier(rows, &wait->request);
        wait->row = row_of(rows, &wait->request, REQUEST_WAITING);
        wait->written_ns = earlier ? earlier->written_ns : 0;
        g_ptr_array_add(found, wait);
    }
    write_gone(rows);
    g_ptr_array_unref(rows->waiting);
    rows->waiting = found;

    g_ptr_array_sort(found, compare_waits);
    int longer[2] = {0};
    for (guint i = 0; i < found->len; i++) {
        struct waiting *wait = found->pdata[i];
        g_hash_table_replace(rows->by_connection, &wait->request.connection, wait);
        bool is_repeated = longer[wait->row.read_ns != NONE]++ < REPEATED_WAITS;
        if (!wait->written_ns || (is_repeated && is_due(wait))) {
            put(rows, wait->row, wait->request.slot);
            wait->written_ns = wait->row.end_ns;
        }
    }
}

void request_rows_finish(struct request_rows *rows)
{
    for (guint i = 0; i < rows->waiting->len; i++) {
        const struct waiting *wait = rows->waiting->pdata[i];
        if (goes_on(rows, wait) && wait->written_ns < wait->row.end_ns)
            put(rows, wait->row, wait->request.slot);
    }
}

static bool read_lengths(struct request_rows *rows, struct request_lengths *sum)
{
    g_autoptr(GString) copies = session_iterate(rows->session, REQUESTS_OBJECT, "request_lengths");
    *sum = (struct request_lengths){0};
    for (size_t at = 0; copies && at + sizeof *sum <= copies->len; at += sizeof *sum) {
        const struct request_lengths *copy = (const void *)(copies->str + at);
        for (int slot = 0; slot < LISTENER_SLOTS; slot++)
            for (int bucket = 0; bucket <= QUICK_BUCKET; bucket++)
                sum->counts[slot][bucket] += copy->counts[slot][bucket];
        for (int i = 0; i < SLOW_CLASSES; i++)
            sum->refused[i] += copy->refused[i];
    }
    return copies != NULL;
}

void request_rows_begin(struct request_rows *rows)
{
    read_lengths(rows, &rows->written);
}

static struct span bucket_bounds(uint32_t bucket)
{
    if (bucket == QUICK_BUCKET)
        return (struct span){0, SLOW_NS};
    return (struct span){(int64_t)length_bucket_low_ns(bucket),
                         bucket + 1 < LENGTH_BUCKETS ? (int64_t)length_bucket_low_ns(bucket + 1)
                                                     : INT64_MAX};
}

int64_t request_rows_add_histogram(struct request_rows *rows, struct span interval)
{
    struct request_lengths now;
    int64_t threshold_ns = SLOW_NS;
    if (!read_lengths(rows, &now))
        return threshold_ns;
    for (uint32_t slot = 0; slot < LISTENER_SLOTS; slot++) {
        // One that moved up after it was written is not written again.
        int64_t count = 0;
        for (uint32_t bucket = 0; bucket <= QUICK_BUCKET; bucket++) {
            count = MIN(count, 0) +
                    (int32_t)(now.counts[slot][bucket] - rows->written.counts[slot][bucket]);
            if (count <= 0)
                continue;
            struct span bounds = bucket_bounds(bucket);
            const struct histogram_bucket row = {interval.start_ns,
                                                 interval.end_ns,
                                                 bounds.start_ns,
                                                 bounds.end_ns,
                                                 count,
                                                 NONE,
                                                 SOURCE_REQUESTS,
                                                 .resource_id = listener_id(rows, slot)};
            writer_put(session_writer(rows->session), TABLE_HISTOGRAM, &row);
        }
    }
    for (int i = 0; i < SLOW_CLASSES; i++)
        if (now.refused[i] != rows->written.refused[i])
            threshold_ns = i + 1 < SLOW_CLASSES ? (int64_t)SLOW_NS << (i + 1) : INT64_MAX;
    rows->written = now;
    return threshold_ns;
}
