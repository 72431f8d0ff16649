#include "schema/db.h"

#include "schema/embedded.h"
#include "schema/shape.h"
#include "schema/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define READER_PATIENCE_MS 10000

extern const struct embedded schema_files[];

static bool fail_in_system(sqlite3 *db, GError **error)
{
    // SQLite does not keep the errno of a failed COMMIT, but it is still there.
    int code = sqlite3_extended_errcode(db), cause = errno, moved = false;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved)
        return stall_fail(error, STALL_ERROR_RECORDING,
                          "it was moved or deleted while in use; copy a live recording with "
                          "sqlite3's .backup instead");
    if (code == SQLITE_READONLY_ROLLBACK)
        return stall_fail(error, STALL_ERROR_RECORDING,
                          "its -journal file must be rolled back, and that takes the right to "
                          "write both; copy them to a folder of your own");
    cause = (code & 0xff) == SQLITE_READONLY ? EACCES : sqlite3_system_errno(db) ?: cause;
    return stall_fail(error, STALL_ERROR_RECORDING, "%s",
                      cause ? stall_file_trouble(cause) : sqlite3_errmsg(db));
}

bool db_fail(sqlite3 *db, GError **error)
{
    switch (sqlite3_errcode(db) & 0xff) {
    case SQLITE_BUSY:
        return stall_fail(error, STALL_ERROR_BUSY,
                          "another process keeps it locked, in a query or while it waits for the "
                          "disk; try again");
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return stall_fail(error, STALL_ERROR_DAMAGED, "it is cut short or damaged");
    case SQLITE_FULL:
        return stall_fail(error, STALL_ERROR_RECORDING,
                          "the disk is full; free some space, or write to another one");
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
        return fail_in_system(db, error);
    case SQLITE_NOMEM:
        return stall_fail(error, STALL_ERROR_FAILED, "out of memory; check the limits on it");
    default: // our own SQL is sound, so the file is not what it expects
        return stall_fail(error, STALL_ERROR_DAMAGED, "it is damaged (%s)", sqlite3_errmsg(db));
    }
}

sqlite3_stmt *db_prepare(sqlite3 *db, const char *sql, GError **error)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
        db_fail(db, error);
    return statement;
}

bool db_exec(sqlite3 *db, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || db_fail(db, error);
}

bool db_integer(sqlite3 *db, int64_t *value, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    *value = NONE;
    g_autoptr(sqlite3_stmt) query = db_prepare(db, sql, error);
    if (!query)
        return false;
    int rc = sqlite3_step(query);
    if (rc == SQLITE_ROW && sqlite3_column_type(query, 0) != SQLITE_NULL)
        *value = sqlite3_column_int64(query, 0);
    return rc == SQLITE_ROW || rc == SQLITE_DONE || db_fail(db, error);
}

sqlite3 *db_connect(const char *path, GError **error)
{
    // With a folder in front, SQLite cannot take the name for a URI or for ":memory:".
    g_autofree char *name = !path                      ? g_strdup(":memory:")
                            : g_path_is_absolute(path) ? g_strdup(path)
                                                       : g_strconcat("./", path, NULL);
    g_autoptr(sqlite3) db = NULL;
    if (sqlite3_open_v2(name, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL)) {
        db_fail(db, error);
        return NULL;
    }
    // None of the file's own SQL is run: it may never end.
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(db, NULL);
    sqlite3_busy_timeout(db, READER_PATIENCE_MS);
    return g_steal_pointer(&db);
}

bool db_create_schema(sqlite3 *db, GError **error)
{
    return db_exec(db, error, "BEGIN; PRAGMA application_id=%d; PRAGMA user_version=%d; %s COMMIT",
                   FORMAT_APPLICATION_ID, FORMAT_VERSION, schema_files[0].text);
}

static bool fail_to_open(int cause, GError **error)
{
    if (cause == EACCES)
        return stall_fail(error, STALL_ERROR_PERMISSION,
                          "%s; a recording is private to the user who made it, so ask them for it",
                          g_strerror(cause));
    if (cause == ENOENT || cause == ENOTDIR)
        return stall_fail(error, STALL_ERROR_RECORDING, "%s; check the name", g_strerror(cause));
    return stall_fail(error, STALL_ERROR_RECORDING, "%s", stall_file_trouble(cause));
}

// Looks at the first bytes by hand, so that SQLite never opens, and so changes, another's database.
static bool check_magic(const char *path, GError **error)
{
    static const char magic[] = "SQLite format 3";
    enum { APPLICATION_ID_AT = 68 };

    struct stat status;
    if (stat(path, &status) != 0)
        return fail_to_open(errno, error);
    if (S_ISDIR(status.st_mode))
        return stall_fail(error, STALL_ERROR_RECORDING, "it is a folder; name a recording in it");
    if (!S_ISREG(status.st_mode))
        return stall_fail(error, STALL_ERROR_NOT_DATABASE, "it is not a file; save it as one");

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_to_open(errno, error);
    char start[100];
    ssize_t length = read(fd, start, sizeof start);
    close(fd);

    if (length == 0)
        return stall_fail(error, STALL_ERROR_RECORDING,
                          "it is empty; copy it again, or make one with 'stallscope record'");
    if (length < 0 || memcmp(start, magic, MIN((size_t)length, sizeof magic)) != 0)
        return stall_fail(error, STALL_ERROR_NOT_DATABASE,
                          "it is not an SQLite file; make a recording with 'stallscope record'");
    if (length < (ssize_t)sizeof start)
        return stall_fail(error, STALL_ERROR_DAMAGED, "it is cut short");
    uint32_t application_id;
    memcpy(&application_id, start + APPLICATION_ID_AT, sizeof application_id);
    if (GUINT32_FROM_BE(application_id) != FORMAT_APPLICATION_ID)
        return stall_fail(error, STALL_ERROR_RECORDING,
                          "it is another program's database; make a recording with 'stallscope "
                          "record'");
    return true;
}

static bool check_format(sqlite3 *db, GError **error)
{
    int64_t version, page_bytes;
    if (!db_integer(db, &version, error, "PRAGMA user_version") ||
        !db_integer(db, &page_bytes, error, "PRAGMA page_size"))
        return false;
    if (version > FORMAT_VERSION)
        return stall_fail(error, STALL_ERROR_RECORDING,
                          "it has format %" G_GINT64_FORMAT
                          " and this stallscope reads up to %d; use a newer stallscope",
                          version, FORMAT_VERSION);
    // SQLite notices missing pages, but pads a last page that is partly there with zeros.
    struct stat status;
    if (stat(sqlite3_db_filename(db, "main"), &status) == 0 && status.st_size % page_bytes != 0)
        return stall_fail(error, STALL_ERROR_DAMAGED, "it is cut short");
    return shape_check(db, error);
}

static bool copy_file(const char *from, const char *to, GError **error)
{
    int in = open(from, O_RDONLY | O_CLOEXEC);
    int out = in < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t copied = out < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(out, in, NULL, 1 << 30);
    int cause = errno;
    if (in >= 0)
        close(in);
    if (out >= 0)
        close(out);
    return copied == 0 ||
           stall_fail(error, STALL_ERROR_RECORDING, "cannot copy %s into TMPDIR to repair it: %s",
                      from, stall_file_trouble(cause));
}

// The copy is unlinked at once: the open connection keeps it.
static sqlite3 *open_repaired_copy(const char *path, const char *journal, GError **error)
{
    g_autofree char *copy = temporary_name(g_get_tmp_dir());
    g_autofree char *copy_journal = g_strconcat(copy, "-journal", NULL);
    temporary_add(copy_journal);
    g_autoptr(sqlite3) db = NULL;
    // The journal comes first, so that nobody who sees the copy's name can put their own there.
    if (copy_file(journal, copy_journal, error) && copy_file(path, copy, error))
        db = db_connect(copy, error);
    bool repaired = db && check_format(db, error);
    temporary_remove(copy);
    temporary_remove(copy_journal);
    return repaired ? g_steal_pointer(&db) : NULL;
}

sqlite3 *db_open(const char *path, bool may_copy, GError **error)
{
    if (!check_magic(path, error))
        return NULL;
    g_autoptr(sqlite3) db = db_connect(path, error);
    if (!db)
        return NULL;
    // SQLite would wait for ever to open a pipe.
    g_autofree char *journal = g_strconcat(sqlite3_db_filename(db, "main"), "-journal", NULL);
    struct stat status;
    bool has_journal = stat(journal, &status) == 0;
    if (has_journal && !S_ISREG(status.st_mode)) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_RECORDING, "%s is not a file; remove it",
                    journal);
        return NULL;
    }
    g_autoptr(GError) cause = NULL;
    if (check_format(db, &cause))
        return g_steal_pointer(&db);

    if (may_copy && cause->code != STALL_ERROR_BUSY && has_journal)
        return open_repaired_copy(path, journal, error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

static void bind_integer(sqlite3_stmt *statement, int index, int64_t value, int64_t null)
{
    if (value == null)
        sqlite3_bind_null(statement, index);
    else
        sqlite3_bind_int64(statement, index, value);
}

void db_bind_row(sqlite3_stmt *statement, int first, const struct table *table, const void *row)
{
    int index = first;
    for (const struct column *column = table->columns; column->name; column++, index++) {
        switch (column->type) {
        case COLUMN_ID:
            bind_integer(statement, index, FIELD(const uint32_t, row, column), 0);
            break;
        case COLUMN_INT:
            bind_integer(statement, index, FIELD(const int64_t, row, column), NONE);
            break;
        case COLUMN_ADDRESS:
            bind_integer(statement, index, FIELD(const int64_t, row, column), 0);
            break;
        case COLUMN_REAL: // SQLite stores NAN as NULL
            sqlite3_bind_double(statement, index, FIELD(const double, row, column));
            break;
        case COLUMN_TEXT:
            sqlite3_bind_text(statement, index, FIELD(char *const, row, column), -1, SQLITE_STATIC);
            break;
        case COLUMN_WORD:
            sqlite3_bind_text(statement, index, column->words[FIELD(const int, row, column)], -1,
                              SQLITE_STATIC);
            break;
        case COLUMN_CODE:
            sqlite3_bind_int(statement, index, FIELD(const int, row, column));
            break;
        }
    }
}

static bool read_column(sqlite3_value *value, const struct column *column, void *row,
                        GStringChunk *text)
{
    switch (column->type) {
    case COLUMN_ID: {
        int64_t id = sqlite3_value_int64(value);
        FIELD(uint32_t, row, column) = (uint32_t)id;
        return id >= 0 && id <= UINT32_MAX;
    }
    case COLUMN_INT: {
        int64_t number = sqlite3_value_int64(value);
        bool null = number == 0 && sqlite3_value_type(value) == SQLITE_NULL;
        FIELD(int64_t, row, column) = null ? NONE : number;
        return true;
    }
    case COLUMN_ADDRESS:
        FIELD(int64_t, row, column) = sqlite3_value_int64(value);
        return true;
    case COLUMN_REAL:
        FIELD(double, row, column) =
            sqlite3_value_type(value) == SQLITE_NULL ? NAN : sqlite3_value_double(value);
        return true;
    case COLUMN_TEXT: {
        const char *string = (const char *)sqlite3_value_text(value);
        FIELD(const char *, row, column) =
            string ? g_string_chunk_insert_const(text, string) : NULL;
        return string || !column->required;
    }
    case COLUMN_WORD: {
        int word = names_find(column->words, (const char *)sqlite3_value_text(value));
        FIELD(int, row, column) = word >= 0 ? word : column->otherwise;
        return true;
    }
    case COLUMN_CODE: {
        int64_t code = sqlite3_value_int64(value);
        FIELD(int, row, column) =
            code >= 0 && code < column->code_count ? (int)code : column->otherwise;
        return true;
    }
    }
    return false;
}

bool db_read_row(sqlite3_stmt *query, const struct table *table, void *row, GStringChunk *text,
                 GError **error)
{
    int index = 0;
    for (const struct column *column = table->columns; column->name; column++, index++)
        if (!read_column(sqlite3_column_value(query, index), column, row, text))
            return stall_fail(error, STALL_ERROR_DAMAGED,
                              "it is damaged (%s.%s holds an impossible value)", table->name,
                              column->name);
    return true;
}

bool db_read_header(sqlite3 *db, struct header *header, GStringChunk *text, GError **error)
{
    const struct table *table = &tables[TABLE_RECORDING];
    g_autofree char *columns = NULL;
    if (!shape_select_list(db, table, &columns, error))
        return false;
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM recording", columns);
    g_autoptr(sqlite3_stmt) query = db_prepare(db, sql, error);
    if (!query)
        return false;
    int rc = sqlite3_step(query);
    if (rc == SQLITE_DONE)
        return stall_fail(error, STALL_ERROR_RECORDING, "it has no header; record again");
    return rc == SQLITE_ROW ? db_read_row(query, table, header, text, error) : db_fail(db, error);
}
