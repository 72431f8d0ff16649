#include "schema/reader.h"

#include "schema/link.h"
#include "schema/note.h"
#include "schema/shape.h"
#include "schema/writer.h"

// Keys read under one lock: a few milliseconds' worth.
#define KEYS_PER_READ 16384
// Only a frame's key has several rows. A file whose pages point to each other has them without end.
#define ROWS_PER_READ_LIMIT (256 * KEYS_PER_READ)

// How far a table has been passed over, so that a later range need not scan it again.
struct cursor {
    int64_t key;         // every row before it ends before `reader.passed_ns`
    GHashTable *carried; // thread id -> its last row before then that still matters
};

struct reader {
    sqlite3 *db;
    bool borrows_db;
    char *path;
    struct header header;
    GStringChunk *text;
    int64_t passed_ns;
    int64_t history_ns; // 0 for all
    struct cursor cursors[TABLE_COUNT];
};

struct load {
    struct reader *reader;
    struct recording *recording;
    struct span range;
    int64_t passed_ns;          // the reader's, before this load
    char *columns[TABLE_COUNT]; // what to select; NULL for a table that the file lacks
    int64_t last_keys[TABLE_COUNT];
    GArray *rows[TABLE_COUNT];
    int64_t left_out[TABLE_COUNT]; // rows that this version cannot make sense of
};

static void rewind_cursors(struct reader *reader)
{
    for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++) {
        reader->cursors[id].key = 0;
        g_clear_pointer(&reader->cursors[id].carried, g_hash_table_unref);
    }
}

void reader_free(struct reader *reader)
{
    if (!reader)
        return;
    rewind_cursors(reader);
    if (!reader->borrows_db)
        sqlite3_close_v2(reader->db);
    g_string_chunk_free(reader->text);
    g_free(reader->path);
    g_free(reader);
}

static void name_the_file(const char *path, GError **error)
{
    g_prefix_error(error, "cannot read %s: ", path);
    if (error && g_error_matches(*error, STALL_ERROR, STALL_ERROR_DAMAGED))
        stall_suffix_error(error, "; copy it again from where it was recorded");
}

static struct reader *reader_new(sqlite3 *db, bool borrows_db, const char *path, GError **error)
{
    g_autoptr(Reader) reader = g_new0(struct reader, 1);
    reader->db = db;
    reader->borrows_db = borrows_db;
    reader->path = g_strdup(path);
    reader->text = g_string_chunk_new(256);
    if (db && db_read_header(db, &reader->header, reader->text, error))
        return g_steal_pointer(&reader);
    name_the_file(path, error);
    return NULL;
}

struct reader *reader_open(const char *path, GError **error)
{
    return reader_new(db_open(path, true, error), false, path, error);
}

struct reader *reader_of_writer(struct writer *writer, GError **error)
{
    return reader_new(writer_db(writer), true, writer_path(writer), error);
}

struct reader *reader_from_sql(int64_t end_ns, const char *sql, GError **error)
{
    g_autoptr(sqlite3) db = db_connect(NULL, error);
    if (!db || !db_create_schema(db, error) || !db_exec(db, error, "%s", sql) ||
        !db_exec(db, error,
                 "INSERT OR IGNORE INTO recording (id, version, origin, start_ns, end_ns, complete)"
                 " VALUES (1, '" PACKAGE_VERSION "', 'record', 0, %" G_GINT64_FORMAT ", 1)",
                 end_ns))
        return NULL;
    return reader_new(g_steal_pointer(&db), false, "a recording in memory", error);
}

const struct header *reader_header(const struct reader *reader)
{
    return &reader->header;
}

void reader_limit_history(struct reader *reader, int64_t history_ns)
{
    reader->history_ns = history_ns;
}

static const char *key_name(enum table_id id)
{
    return id == TABLE_FRAME_NAME ? "frame_id" : "rowid";
}

// The header and each table's last key, as of one commit. What those rows refer to can be read
// under later locks, since it is still there.
static bool take_snapshot(struct load *load, GError **error)
{
    struct reader *reader = load->reader;
    if (!db_exec(reader->db, error, "BEGIN"))
        return false;
    bool read = db_read_header(reader->db, &reader->header, reader->text, error) &&
                db_read_header(reader->db, &load->recording->header, load->recording->text, error);
    for (int id = TABLE_PROCESS; read && id < TABLE_COUNT; id++)
        read = shape_select_list(reader->db, &tables[id], &load->columns[id], error) &&
               (!load->columns[id] ||
                db_integer(reader->db, &load->last_keys[id], error, "SELECT max(%s) FROM %s",
                           key_name(id), tables[id].name));
    db_exec(reader->db, NULL, "ROLLBACK");
    return read;
}

static bool is_sleep_event(const struct load *load, uint32_t event_id)
{
    for (guint i = 1; i < load->rows[TABLE_EVENT]->len; i++) {
        const struct event *event = &g_array_index(load->rows[TABLE_EVENT], struct event, i);
        if (event->id == event_id)
            return event->kind == EVENT_SWITCH || event->kind == EVENT_ASLEEP;
    }
    return false;
}

// The thread whose later state a row may tell of; 0 if none.
static uint32_t thread_told_of(const struct load *load, enum table_id id, const void *row)
{
    const struct sample *sample = row;
    switch (id) {
    case TABLE_SWITCH:
        return ((const struct transition *)row)->thread_id;
    case TABLE_LONG_WAIT:
        return ((const struct long_wait *)row)->thread_id;
    case TABLE_SAMPLE:
        return is_sleep_event(load, sample->event_id) ? sample->thread_id : 0;
    default:
        return 0;
    }
}

// Keeps a row from before the range if it may tell of a thread's state when the range begins.
static void carry(struct load *load, enum table_id id, void *row)
{
    gpointer thread = GUINT_TO_POINTER(thread_told_of(load, id, row));
    if (!thread)
        return;
    struct long_wait *wait = id == TABLE_LONG_WAIT ? row : NULL;
    if (wait && wait->syscall) // it outlives this load
        wait->syscall = g_string_chunk_insert_const(load->reader->text, wait->syscall);

    const struct table *table = &tables[id];
    GHashTable **carried = &load->reader->cursors[id].carried;
    if (!*carried)
        *carried = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    void *held = g_hash_table_lookup(*carried, thread);
    if (!held) {
        g_hash_table_insert(*carried, thread, g_memdup2(row, table->row_bytes));
        return;
    }
    struct span old = table_row_times(table, held), new = table_row_times(table, row);
    if (old.start_ns < new.start_ns || (old.start_ns == new.start_ns &&old.end_ns <= new.end_ns))
        memcpy(held, row, table->row_bytes);
}

// Whether to keep a row. `passed` is cleared by any row that a later range might want.
static bool select_row(struct load *load, enum table_id id, void *row, bool *passed)
{
    if (id == TABLE_READING && load->reader->history_ns &&
        ((const struct reading *)row)->time_ns + load->reader->history_ns < load->range.start_ns)
        return false;
    struct span times = tables[id].detail ? table_row_times(&tables[id], row) : SPAN_ALL;
    bool before = times.start_ns < load->range.start_ns && times.end_ns <= load->range.start_ns;
    if (times.start_ns != NONE && before) {
        carry(load, id, row);
        return false;
    }
    *passed = false;
    return times.start_ns < load->range.end_ns;
}

// A later version may add words. What is left out for that is unknown, and not absent.
static bool is_understood(struct load *load, enum table_id id, const void *row)
{
    const struct table *table = &tables[id];
    for (const struct column *column = table->columns; column->name; column++) {
        if (column->type != COLUMN_WORD || FIELD(const int, row, column) != LEAVE_OUT)
            continue;
        load->left_out[id]++;
        if (table->detail) {
            struct loss loss = table_row_loss(table, row);
            g_array_append_val(load->rows[TABLE_LOSS], loss);
        }
        return false;
    }
    return true;
}

static void note_left_out(struct load *load, enum table_id id)
{
    static const struct note_type unknown_words = {
        "format.unknown-words", NOTE_WARNING,
        "{rows} {rows|row|rows} of the table '{subject}' {rows|was|were} left out, as of a kind "
        "that this stallscope does not know. Use the version that made the file, or a newer one."};
    const struct note_figure figures[] = {NOTE_NUMBER("rows", load->left_out[id]), {0}};
    struct note note = note_make(&unknown_words, tables[id].name, figures, load->recording->text);
    g_array_append_val(load->rows[TABLE_NOTE], note);
}

static bool read_keys(struct load *load, enum table_id id, sqlite3_stmt *query, bool *passed,
                      GError **error)
{
    const struct table *table = &tables[id];
    GArray *rows = load->rows[id];
    guint count = rows->len;
    int rc;
    for (int stepped = 0; (rc = sqlite3_step(query)) == SQLITE_ROW; stepped++) {
        if (stepped > ROWS_PER_READ_LIMIT)
            return stall_fail(error, STALL_ERROR_DAMAGED, "it is damaged (its table '%s' repeats)",
                              table->name);
        if (count == rows->len)
            g_array_set_size(rows, count + 256);
        void *row = rows->data + (size_t)count * table->row_bytes;
        if (!db_read_row(query, table, row, load->recording->text, error))
            return false;
        count += select_row(load, id, row, passed) && is_understood(load, id, row);
    }
    g_array_set_size(rows, count);
    return rc == SQLITE_DONE || db_fail(load->reader->db, error);
}

static int compare_thread_ids(const void *id, const void *thread)
{
    uint32_t left = *(const uint32_t *)id, right = ((const struct thread *)thread)->id;
    return (left > right) - (left < right);
}

static gboolean thread_has_expired(gpointer key, G_GNUC_UNUSED gpointer row, gpointer data)
{
    const GArray *threads = data;
    uint32_t id = GPOINTER_TO_UINT(key);
    return !bsearch(&id, threads->data, threads->len, sizeof(struct thread), compare_thread_ids);
}

static void add_carried(struct load *load, enum table_id id, const void *row)
{
    if (id != TABLE_LONG_WAIT) {
        g_array_append_vals(load->rows[id], row, 1);
        return;
    }
    struct long_wait wait = *(const struct long_wait *)row;
    if (wait.syscall)
        wait.syscall = g_string_chunk_insert_const(load->recording->text, wait.syscall);
    if (wait.ended_by == ENDED_BY_NOTHING && is_understood(load, id, &wait))
        g_array_append_val(load->rows[id], wait);
}

// Keys are used again once the rows at the top have expired, so the cursor goes back to the last
// row that it is right to have passed.
static bool check_cursor(struct load *load, enum table_id id, GError **error)
{
    const struct table *table = &tables[id];
    int64_t *key = &load->reader->cursors[id].key;
    if (*key > 0 &&
        !db_integer(load->reader->db, key, error,
                    "SELECT rowid FROM %s WHERE rowid <= %" G_GINT64_FORMAT
                    " AND %s <= %" G_GINT64_FORMAT " ORDER BY rowid DESC LIMIT 1",
                    table->name, *key, table->columns[table->interval].name, load->passed_ns))
        return false;
    *key = MAX(*key, 0);
    return true;
}

static bool read_table(struct load *load, enum table_id id, GError **error)
{
    const struct table *table = &tables[id];
    struct cursor *cursor = &load->reader->cursors[id];
    sqlite3 *db = load->reader->db;
    const char *key = key_name(id);
    load->rows[id] = g_array_new(false, true, table->row_bytes);
    g_array_set_size(load->rows[id], table->indexed);
    if (!load->columns[id])
        return true;
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s WHERE %s BETWEEN ? AND ? ORDER BY %s",
                                           load->columns[id], table->name, key, key);
    g_autoptr(sqlite3_stmt) query = db_prepare(db, sql, error);
    if (!query || !check_cursor(load, id, error))
        return false;

    bool passed = true;
    for (int64_t first, last = cursor->key; last < load->last_keys[id];) {
        if (!db_integer(db, &first, error, "SELECT min(%s) FROM %s WHERE %s > %" G_GINT64_FORMAT,
                        key, table->name, key, last))
            return false;
        if (first <= last)
            break;
        last = first + MIN(KEYS_PER_READ, load->last_keys[id] - first);
        sqlite3_bind_int64(query, 1, first);
        sqlite3_bind_int64(query, 2, last);
        if (!read_keys(load, id, query, &passed, error))
            return false;
        sqlite3_reset(query);
        if (passed)
            cursor->key = last;
    }

    if (cursor->carried) {
        g_hash_table_foreach_remove(cursor->carried, thread_has_expired, load->rows[TABLE_THREAD]);
        g_autoptr(GList) carried = g_hash_table_get_values(cursor->carried);
        for (const GList *row = carried; row; row = row->next)
            add_carried(load, id, row->data);
    }
    return true;
}

// Expiry is the last table, so it accounts for all that a flight recorder dropped as we read.
static bool read_tables(struct load *load, GError **error)
{
    load->last_keys[TABLE_EXPIRY] = INT64_MAX;
    for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++)
        if (!read_table(load, id, error))
            return false;
    for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++)
        if (load->left_out[id])
            note_left_out(load, id);
    return true;
}

struct recording *reader_load(struct reader *reader, struct span range, GError **error)
{
    if (range.start_ns < reader->passed_ns)
        rewind_cursors(reader);

    g_autoptr(Recording) recording = g_new0(struct recording, 1);
    recording->text = g_string_chunk_new(1 << 16);
    struct load load = {reader, recording, range, reader->passed_ns};
    reader->passed_ns = range.start_ns;
    bool read = take_snapshot(&load, error) && read_tables(&load, error);
    for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++)
        g_free(load.columns[id]);
    if (!read) {
        for (int id = TABLE_PROCESS; id < TABLE_COUNT; id++)
            g_clear_pointer(&load.rows[id], g_array_unref);
        name_the_file(reader->path, error);
        return NULL;
    }

    const struct header *header = &recording->header;
    if (header->start_ns != NONE && header->end_ns != NONE)
        recording->range = span_clip(range, (struct span){header->start_ns, header->end_ns});
    recording->range.end_ns = MAX(recording->range.start_ns, recording->range.end_ns);
    link_recording(recording, load.rows);
    return g_steal_pointer(&recording);
}
