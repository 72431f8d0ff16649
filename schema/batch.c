#include "schema/batch.h"

#include "schema/shape.h"

#define LIMIT_BYTES (64 << 20)
#define ROWS_PER_INSERT 64 // twice as fast as one by one

struct batch {
    GArray *rows[TABLE_COUNT];
    struct loss dropped[SOURCE_COUNT];
    sqlite3_stmt *insert_one[TABLE_COUNT], *insert_many[TABLE_COUNT];
    GStringChunk *text;
    size_t bytes;
    bool is_current; // a commit has left the file in this format
};

struct batch *batch_new(void)
{
    struct batch *batch = g_new0(struct batch, 1);
    for (int id = TABLE_RECORDING; id < TABLE_COUNT; id++)
        batch->rows[id] = g_array_new(false, false, tables[id].row_bytes);
    batch->text = g_string_chunk_new(1 << 14);
    return batch;
}

void batch_disconnect(struct batch *batch)
{
    for (int id = TABLE_RECORDING; id < TABLE_COUNT; id++) {
        g_clear_pointer(&batch->insert_one[id], sqlite3_finalize);
        g_clear_pointer(&batch->insert_many[id], sqlite3_finalize);
    }
}

void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    batch_disconnect(batch);
    for (int id = TABLE_RECORDING; id < TABLE_COUNT; id++)
        g_array_unref(batch->rows[id]);
    g_string_chunk_free(batch->text);
    g_free(batch);
}

size_t batch_bytes(const struct batch *batch)
{
    return batch->bytes;
}

static const char *keep_text(struct batch *batch, const char *text)
{
    batch->bytes += strlen(text) + 1;
    if (g_utf8_validate(text, -1, NULL))
        return g_string_chunk_insert(batch->text, text);
    g_autofree char *valid = text_make_valid(text);
    return g_string_chunk_insert(batch->text, valid);
}

static void add_loss(struct loss *sum, const struct loss *loss)
{
    if (sum->count == 0)
        *sum = *loss;
    else if (loss->count > 0)
        *sum = (struct loss){loss->source, MIN(sum->start_ns, loss->start_ns),
                             MAX(sum->end_ns, loss->end_ns), sum->count + loss->count};
}

void batch_drop(struct batch *batch, enum table_id id, const void *row)
{
    if (!tables[id].detail)
        return;
    struct loss loss = table_row_loss(&tables[id], row);
    add_loss(&batch->dropped[loss.source], &loss);
}

void batch_add(struct batch *batch, enum table_id id, const void *row)
{
    const struct table *table = &tables[id];
    if (table->detail && batch->bytes > LIMIT_BYTES) {
        batch_drop(batch, id, row);
        return;
    }
    GArray *rows = g_array_append_vals(batch->rows[id], row, 1);
    batch->bytes += table->row_bytes;

    void *copy = rows->data + (rows->len - 1) * table->row_bytes;
    for (const struct column *column = table->columns; column->name; column++)
        if (column->type == COLUMN_TEXT && FIELD(const char *, copy, column))
            FIELD(const char *, copy, column) = keep_text(batch, FIELD(const char *, copy, column));
}

static void empty(struct batch *batch)
{
    for (int id = TABLE_RECORDING; id < TABLE_COUNT; id++)
        g_array_set_size(batch->rows[id], 0);
    memset(batch->dropped, 0, sizeof batch->dropped);
    g_string_chunk_clear(batch->text);
    batch->bytes = 0;
}

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __auto_type first = (a);                                                                   \
        (a) = (b);                                                                                 \
        (b) = first;                                                                               \
    } while (0)

void batch_take(struct batch *batch, struct batch *later)
{
    // Nothing is copied unless the last commit failed.
    if (batch->bytes == 0) {
        for (int id = TABLE_RECORDING; id < TABLE_COUNT; id++)
            SWAP(batch->rows[id], later->rows[id]);
        SWAP(batch->text, later->text);
        SWAP(batch->bytes, later->bytes);
    }
    for (int id = TABLE_RECORDING; id < TABLE_COUNT; id++) {
        const GArray *rows = later->rows[id];
        for (size_t i = 0; i < rows->len; i++)
            batch_add(batch, id, rows->data + i * tables[id].row_bytes);
    }
    for (int source = 0; source < SOURCE_COUNT; source++)
        add_loss(&batch->dropped[source], &later->dropped[source]);
    empty(later);
}

static sqlite3_stmt *prepare_insert(sqlite3 *db, const struct table *table, size_t row_count,
                                    GError **error)
{
    g_autofree char *columns = table_column_list(table);
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "INSERT OR REPLACE INTO %s (%s) VALUES ", table->name, columns);
    for (size_t i = 0; i < row_count; i++) {
        g_string_append(sql, i ? ",(?" : "(?");
        for (size_t n = table_column_count(table); n > 1; n--)
            g_string_append(sql, ",?");
        g_string_append_c(sql, ')');
    }
    return db_prepare(db, sql->str, error);
}

static bool insert_rows(struct batch *batch, sqlite3 *db, enum table_id id, GError **error)
{
    const struct table *table = &tables[id];
    const GArray *rows = batch->rows[id];
    size_t width = table_column_count(table);
    for (size_t done = 0; done < rows->len;) {
        size_t count = rows->len - done >= ROWS_PER_INSERT ? ROWS_PER_INSERT : 1;
        sqlite3_stmt **insert = count == 1 ? &batch->insert_one[id] : &batch->insert_many[id];
        if (!*insert && !(*insert = prepare_insert(db, table, count, error)))
            return false;
        for (size_t i = 0; i < count; i++, done++)
            db_bind_row(*insert, (int)(1 + i * width), table, rows->data + done * table->row_bytes);
        bool inserted = sqlite3_step(*insert) == SQLITE_DONE || db_fail(db, error);
        sqlite3_reset(*insert);
        if (!inserted)
            return false;
    }
    return true;
}

bool batch_commit(struct batch *batch, sqlite3 *db, const struct header *header, GError **error)
{
    // Taking the whole lock first means that a reader costs us no work that must be undone.
    if (!db_exec(db, error, "BEGIN EXCLUSIVE"))
        return false;

    g_array_set_size(batch->rows[TABLE_RECORDING], 0);
    batch_add(batch, TABLE_RECORDING, header);
    for (int source = 0; source < SOURCE_COUNT; source++)
        if (batch->dropped[source].count)
            batch_add(batch, TABLE_LOSS, &batch->dropped[source]);
    memset(batch->dropped, 0, sizeof batch->dropped);

    bool written = batch->is_current || shape_upgrade(db, error);
    for (int id = TABLE_RECORDING; written && id < TABLE_COUNT; id++)
        written = insert_rows(batch, db, id, error);
    if (!written || !db_exec(db, error, "COMMIT")) {
        db_exec(db, NULL, "ROLLBACK");
        return false;
    }

    batch->is_current = true;
    empty(batch);
    return true;
}
