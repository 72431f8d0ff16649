#include "schema/expirer.h"

#include "schema/db.h"

#define BUCKETS_OF_AGE 100
#define SLEEP_STACK_LEAD_NS NS_PER_MS // a sleep's stack is stamped inside it, or this much before
#define I64 "%" G_GINT64_FORMAT

// What a cut changes. It is adopted only once the cut is committed.
struct progress {
    struct expiry latest;        // its id is 0 before the first cut
    int64_t floors[TABLE_COUNT]; // rows below this key are pinned, and need no second look
};

struct expirer {
    struct writer *writer;
    GArray *pins, *held; // sets of spans
    GArray *islands;     // the set of those that the cut has spared
    struct progress progress;
    int64_t forgotten_ids[TABLE_COUNT]; // the dictionary's last ids when it last forgot
    int64_t stale_ids[TABLE_COUNT];     // and the time before
};

// The end of the longest bucket around a time that is old enough for its length.
static void bucket_end(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values)
{
    int64_t time_ns = sqlite3_value_int64(values[0]), now_ns = sqlite3_value_int64(values[1]);
    int64_t end_ns = (time_ns / NS_PER_S + 1) * NS_PER_S;
    for (int64_t length_ns = 2 * NS_PER_S;; length_ns *= 2) {
        int64_t later_ns = (time_ns / length_ns + 1) * length_ns;
        if (now_ns - later_ns < BUCKETS_OF_AGE * length_ns)
            break;
        end_ns = later_ns;
    }
    sqlite3_result_int64(context, end_ns);
}

struct expirer *expirer_new(struct writer *writer)
{
    struct expirer *expirer = g_new0(struct expirer, 1);
    expirer->writer = writer;
    expirer->pins = spans_new();
    expirer->held = spans_new();
    expirer->islands = spans_new();
    int64_t start_ns = writer_header(writer)->start_ns;
    expirer->progress.latest = (struct expiry){0, start_ns, start_ns};
    return expirer;
}

void expirer_free(struct expirer *expirer)
{
    if (!expirer)
        return;
    g_array_unref(expirer->pins);
    g_array_unref(expirer->held);
    g_array_unref(expirer->islands);
    g_free(expirer);
}

int64_t expirer_pin(struct expirer *expirer, struct span span)
{
    int64_t before_ns = spans_length(expirer->pins);
    span.start_ns = MAX(span.start_ns, expirer->progress.latest.end_ns);
    g_array_append_val(expirer->pins, span);
    spans_unite(expirer->pins);
    return spans_length(expirer->pins) - before_ns;
}

void expirer_hold(struct expirer *expirer, const GArray *spans)
{
    g_array_set_size(expirer->held, 0);
    g_array_append_vals(expirer->held, spans->data, spans->len);
}

static bool end_transaction(sqlite3 *db, bool done, GError **error)
{
    if (done && db_exec(db, error, "COMMIT"))
        return true;
    db_exec(db, NULL, "ROLLBACK");
    g_prefix_error(error, "cannot expire old detail in %s: ", sqlite3_db_filename(db, "main"));
    return false;
}

// SQLite takes the other columns of a max() from the row that has it.
static bool restate_threads(sqlite3 *db, const struct progress *progress, GError **error)
{
    int64_t cut_ns = progress->latest.end_ns;
    return db_exec(
        db, error,
        "CREATE TEMP TABLE last AS SELECT thread_id, state, max(time_ns) AS time_ns"
        "  FROM switch WHERE rowid >= " I64 " AND time_ns < " I64 "  GROUP BY thread_id;"
        "DELETE FROM last WHERE state = %d OR thread_id NOT IN"
        "  (SELECT id FROM thread WHERE end_ns IS NULL OR end_ns > " I64 ");"
        "INSERT INTO switch SELECT " I64 ", thread_id, state FROM last;"
        "INSERT INTO sample SELECT " I64 ", thread_id, event_id, weight, stack_id, address, wait"
        "  FROM (SELECT *, max(time_ns) AS taken_ns FROM sample WHERE rowid >= " I64
        "    AND time_ns < " I64 " AND event_id IN (SELECT id FROM event"
        "    WHERE kind IN ('switch', 'asleep')) GROUP BY thread_id)"
        "  JOIN last USING (thread_id) WHERE state != %d AND taken_ns >= last.time_ns - " I64 ";"
        "DROP TABLE last",
        progress->floors[TABLE_SWITCH], cut_ns, STATE_UNKNOWN, cut_ns, cut_ns, cut_ns,
        progress->floors[TABLE_SAMPLE], cut_ns, STATE_RUNNING, SLEEP_STACK_LEAD_NS);
}

// A wait that has not ended is written again as lasting until the cut, unless its end may have been
// lost. The sample of any wait that spans the cut is stated again there.
static bool restate_waits(sqlite3 *db, const struct progress *progress, GError **error)
{
    int64_t cut_ns = progress->latest.end_ns;
    return db_exec(
        db, error,
        "CREATE TEMP TABLE last AS SELECT key, thread_id, start_ns, end_ns FROM"
        "  (SELECT max(rowid) AS key, thread_id, start_ns, end_ns, ended_by FROM long_wait"
        "    WHERE rowid >= " I64 " AND start_ns < " I64 " GROUP BY thread_id) AS wait"
        "  WHERE end_ns > " I64 " OR (ended_by = 'nothing' AND thread_id IN"
        "    (SELECT id FROM thread WHERE end_ns IS NULL OR end_ns > " I64 ")"
        "    AND NOT EXISTS (SELECT 1 FROM loss WHERE source = 'long-waits'"
        "      AND loss.end_ns > wait.end_ns AND loss.start_ns < " I64 "));"
        "INSERT INTO sample SELECT " I64 ", thread_id, event_id, weight, stack_id, address, wait"
        "  FROM (SELECT *, max(time_ns) AS taken_ns FROM sample WHERE rowid >= " I64
        "    AND time_ns < " I64 " AND event_id IN (SELECT id FROM event"
        "    WHERE kind IN ('switch', 'asleep')) AND thread_id IN (SELECT thread_id FROM last)"
        "    GROUP BY thread_id) JOIN last USING (thread_id) WHERE taken_ns >= last.start_ns;"
        "UPDATE long_wait SET end_ns = " I64 " WHERE rowid IN (SELECT key FROM last)"
        "  AND end_ns < " I64 ";"
        "DROP TABLE last",
        progress->floors[TABLE_LONG_WAIT], cut_ns, cut_ns, cut_ns, cut_ns, cut_ns,
        progress->floors[TABLE_SAMPLE], cut_ns, cut_ns, cut_ns);
}

// Rows from just before the recording's start go with the first range.
static int64_t drop_from_ns(const struct progress *progress, int64_t start_ns)
{
    return progress->latest.start_ns == start_ns ? -INT64_MAX : progress->latest.start_ns;
}

static bool drop_detail(sqlite3 *db, struct progress *progress, struct span span, GError **error)
{
    for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++) {
        const struct table *table = &tables[id];
        const char *start = table->columns[0].name, *end = table->columns[table->interval].name;
        int64_t *floor = &progress->floors[id];
        if (table->detail &&
            (!db_exec(db, error,
                      "DELETE FROM %s WHERE rowid >= " I64 " AND %s < " I64 " AND %s >= " I64,
                      table->name, *floor, end, span.end_ns, start, span.start_ns) ||
             !db_integer(db, floor, error,
                         "SELECT coalesce((SELECT min(rowid) FROM %s WHERE rowid >= " I64
                         " AND %s >= " I64 "), (SELECT max(rowid) + 1 FROM %s), 0)",
                         table->name, *floor, end, span.end_ns, table->name)))
            return false;
    }
    return true;
}

// Deletes the rows, other than detail, that tell of a process that is gone.
static bool drop_orphans(sqlite3 *db, GError **error)
{
    for (int id = TABLE_THREAD + 1; id < TABLE_COUNT; id++) {
        const struct table *table = &tables[id];
        for (const struct column *column = table->columns; column->name; column++)
            if (column->refers == TABLE_PROCESS && !table->detail &&
                !db_exec(db, error,
                         "DELETE FROM %s WHERE %s NOT IN (SELECT id FROM process) AND %s NOT NULL",
                         table->name, column->name, column->name))
                return false;
    }
    return true;
}

static bool drop_what_lived_then(sqlite3 *db, struct span span, GError **error)
{
    g_autofree char *inside =
        g_strdup_printf("start_ns >= " I64 " AND end_ns < " I64, span.start_ns, span.end_ns);
    static const char orphan[] = "process_id NOT IN (SELECT id FROM process)";
    return db_exec(db, error,
                   "DELETE FROM thread WHERE %s;"
                   "DELETE FROM process WHERE %s AND id > 1;"
                   "DELETE FROM coverage WHERE %s;"
                   // Readings are many, so they are searched only if a series is to go.
                   "DELETE FROM reading WHERE EXISTS (SELECT 1 FROM series WHERE %s)"
                   "  AND series_id IN (SELECT id FROM series WHERE %s);"
                   // One row for each source keeps the count of what was lost.
                   "CREATE TEMP TABLE lost AS SELECT source, min(start_ns), max(end_ns), sum(count)"
                   "  FROM loss WHERE %s GROUP BY source;"
                   "DELETE FROM loss WHERE %s;"
                   "INSERT INTO loss SELECT * FROM lost; DROP TABLE lost",
                   inside, inside, inside, orphan, orphan, inside, inside) &&
           drop_orphans(db, error);
}

static bool put_expiry(sqlite3 *db, const struct expiry *expiry, GError **error)
{
    return db_exec(db, error,
                   "DELETE FROM expiry WHERE start_ns >= " I64 " AND start_ns < " I64 ";"
                   "INSERT INTO expiry VALUES (%u, " I64 ", " I64 ")",
                   expiry->start_ns, expiry->end_ns, expiry->id, expiry->start_ns, expiry->end_ns);
}

static bool expire_span(struct expirer *expirer, struct progress *progress, struct span span,
                        GError **error)
{
    sqlite3 *db = writer_db(expirer->writer);
    struct expiry *latest = &progress->latest;
    if (!latest->id || latest->end_ns != span.start_ns)
        *latest = (struct expiry){writer_new_id(expirer->writer, TABLE_EXPIRY), span.start_ns};
    latest->end_ns = span.end_ns;

    span.start_ns = drop_from_ns(progress, writer_header(expirer->writer)->start_ns);
    return restate_threads(db, progress, error) && restate_waits(db, progress, error) &&
           drop_detail(db, progress, span, error) && drop_what_lived_then(db, span, error) &&
           put_expiry(db, latest, error);
}

// The keys of rows that were deleted from the top of a table are used again.
static bool lower_floors(sqlite3 *db, struct progress *progress, GError **error)
{
    for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++)
        if (tables[id].detail &&
            !db_integer(db, &progress->floors[id], error,
                        "SELECT min(" I64 ", coalesce(max(rowid) + 1, 0)) FROM %s",
                        progress->floors[id], tables[id].name))
            return false;
    return true;
}

// Makes one range of an island and the expired ranges on each side of it.
static bool sink_island(struct expirer *expirer, guint index, GError **error)
{
    const struct span *islands = (const struct span *)expirer->islands->data;
    int64_t start_ns = writer_header(expirer->writer)->start_ns;
    struct progress progress = expirer->progress;
    bool is_last = index + 1 == expirer->islands->len;
    struct progress whole = {{0, index > 0 ? islands[index - 1].end_ns : start_ns,
                              is_last ? progress.latest.end_ns : islands[index + 1].start_ns}};
    sqlite3 *db = writer_db(expirer->writer);
    int64_t id; // they rise with time
    if (!db_integer(db, &id, error, "SELECT min(id) FROM expiry WHERE start_ns >= " I64,
                    whole.latest.start_ns))
        return false;
    whole.latest.id = (uint32_t)id;
    if (whole.latest.end_ns == progress.latest.end_ns)
        progress.latest = whole.latest;

    struct span span = {drop_from_ns(&whole, start_ns), whole.latest.end_ns};
    bool done = db_exec(db, error, "BEGIN EXCLUSIVE") && drop_detail(db, &whole, span, error) &&
                drop_what_lived_then(db, span, error) && put_expiry(db, &whole.latest, error) &&
                lower_floors(db, &progress, error);
    if (!end_transaction(db, done, error))
        return false;
    expirer->progress = progress;
    g_array_remove_index(expirer->islands, index);
    return true;
}

// Sinks the first island that lies behind the cut and has nothing of the set `kept`.
static bool sink_unwanted(struct expirer *expirer, const GArray *kept, GError **error)
{
    const struct span *wanted = (const struct span *)kept->data;
    for (guint i = 0, n = 0; i < expirer->islands->len; i++) {
        struct span island = g_array_index(expirer->islands, struct span, i);
        while (n < kept->len && wanted[n].end_ns <= island.start_ns)
            n++;
        if (island.end_ns < expirer->progress.latest.end_ns &&
            (n == kept->len || wanted[n].start_ns >= island.end_ns))
            return sink_island(expirer, i, error);
    }
    return true;
}

bool expirer_cut(struct expirer *expirer, int64_t cut_ns, GError **error)
{
    struct progress progress = expirer->progress;
    g_autoptr(GArray) due = spans_new();
    g_array_append_vals(due, &(struct span){progress.latest.end_ns, cut_ns}, 1);
    spans_unite(due);
    g_autoptr(GArray) kept = g_array_copy(expirer->pins);
    g_array_append_vals(kept, expirer->held->data, expirer->held->len);
    spans_unite(kept);
    g_autoptr(GArray) unpinned = spans_subtract(due, kept);
    if (unpinned->len == 0)
        return true;

    sqlite3 *db = writer_db(expirer->writer);
    bool done = db_exec(db, error, "BEGIN EXCLUSIVE");
    for (guint i = 0; done && i < unpinned->len; i++)
        done = expire_span(expirer, &progress, g_array_index(unpinned, struct span, i), error);
    if (!end_transaction(db, done, error))
        return false;

    expirer->progress = progress;
    g_array_index(due, struct span, 0).end_ns = progress.latest.end_ns;
    g_autoptr(GArray) spared = spans_intersect(due, kept);
    g_array_append_vals(expirer->islands, spared->data, spared->len);
    spans_unite(expirer->islands);
    return sink_unwanted(expirer, kept, error);
}

bool expirer_thin(struct expirer *expirer, int64_t now_ns, GError **error)
{
    // Only buckets that have wholly expired are merged, so that all their rows weigh the same.
    sqlite3 *db = writer_db(expirer->writer);
    sqlite3_create_function(db, "bucket_end", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                            bucket_end, NULL, NULL);
    bool done = db_exec(
        db, error,
        "BEGIN EXCLUSIVE;"
        "CREATE TEMP TABLE due AS SELECT reading.rowid AS key, series_id, time_ns, value,"
        "  expiry.id AS range, bucket_end(time_ns, " I64 ") AS bucket_ns FROM expiry CROSS JOIN"
        "  reading WHERE time_ns >= start_ns AND time_ns < end_ns AND bucket_ns <= " I64 ";"
        "CREATE TEMP TABLE kept (key INTEGER PRIMARY KEY, time_ns, series_id, merged, mean);"
        "INSERT INTO kept SELECT key, max(time_ns), series_id, count(*) > 1, avg(value) FROM due"
        "  GROUP BY series_id, range, bucket_ns;"
        "UPDATE reading SET value = mean FROM kept WHERE reading.rowid = key AND merged"
        "  AND kept.series_id IN (SELECT id FROM series WHERE kind = 'gauge');"
        "DELETE FROM reading WHERE rowid IN"
        "  (SELECT key FROM due WHERE key NOT IN (SELECT key FROM kept));"
        // Deleting every other row leaves pages half empty, and new rows only go at the end.
        "CREATE TEMP TABLE packed AS SELECT * FROM reading ORDER BY rowid;"
        "DELETE FROM reading; INSERT INTO reading SELECT * FROM packed;"
        "DROP TABLE due; DROP TABLE kept; DROP TABLE packed",
        now_ns, expirer->progress.latest.end_ns);
    return end_transaction(db, done, error);
}

void expirer_mark(struct expirer *expirer)
{
    for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++) {
        expirer->stale_ids[id] = expirer->forgotten_ids[id];
        if (tables[id].interned)
            expirer->forgotten_ids[id] = writer_new_id(expirer->writer, id);
    }
}

// A query for the ids of `target` that other tables refer to. Free it with g_free.
static char *select_used(enum table_id target)
{
    // Stacks are followed to their callers, each once.
    const char *join = target == TABLE_STACK ? "UNION" : "UNION ALL";
    GString *sql = g_string_new("SELECT 0");
    for (enum table_id id = TABLE_PROCESS; id < TABLE_COUNT; id++)
        for (const struct column *column = tables[id].columns; column->name; column++)
            // A frame's names belong to it, and do not keep it.
            if (column->refers == target && id != target &&
                !(id == TABLE_FRAME_NAME && target == TABLE_FRAME))
                g_string_append_printf(sql, " %s SELECT %s FROM %s", join, column->name,
                                       tables[id].name);
    if (target == TABLE_STACK)
        g_string_append(sql, " UNION SELECT parent_id FROM used JOIN stack USING (id)");
    return g_string_free(sql, false);
}

static bool sweep_table(sqlite3 *db, enum table_id id, int64_t stale_id, GError **error)
{
    g_autofree char *used = select_used(id);
    return db_exec(db, error,
                   "DELETE FROM %s WHERE id <= " I64 " AND id NOT IN"
                   "  (WITH RECURSIVE used (id) AS (%s) SELECT id FROM used WHERE id NOT NULL)",
                   tables[id].name, stale_id, used) &&
           (id != TABLE_FRAME ||
            db_exec(db, error,
                    "DELETE FROM frame_name WHERE frame_id NOT IN (SELECT id FROM frame)"));
}

bool expirer_sweep(struct expirer *expirer, GError **error)
{
    // Backwards, so that each table is swept before those that it refers to.
    sqlite3 *db = writer_db(expirer->writer);
    bool done = db_exec(db, error, "BEGIN EXCLUSIVE");
    for (int id = TABLE_COUNT - 1; done && id >= TABLE_PROCESS; id--)
        done = !tables[id].interned || sweep_table(db, id, expirer->stale_ids[id], error);
    return end_transaction(db, done, error);
}
