#include "schema/shape.h"

// As PRAGMA table_xinfo gives them.
enum { INFO_NAME = 1, INFO_TYPE = 2, INFO_DEFAULT = 4, INFO_KEY = 5, INFO_HIDDEN = 6 };

static bool fail_table(const struct table *table, const char *what, GError **error)
{
    return stall_fail(error, STALL_ERROR_DAMAGED, "it is damaged (its table '%s' %s)", table->name,
                      what);
}

// Where the column of this name stands in the table's primary key, from 1; 0 if it is not in it.
static int place_in_key(enum table_id id, const char *name)
{
    int length = id == TABLE_FRAME_NAME ? 2 : tables[id].has_id;
    for (int i = 0; i < length; i++)
        if (g_ascii_strcasecmp(tables[id].columns[i].name, name) == 0)
            return i + 1;
    return 0;
}

static bool is_ours(const struct table *table, const char *name, int64_t format)
{
    const struct column *column = table->columns;
    while (column->name && g_ascii_strcasecmp(column->name, name) != 0)
        column++;
    return column->name && column->since <= format;
}

// Whether the table is there, or with `column`, that column of it. A view is no table to this call,
// which does not look into it.
static bool exists(sqlite3 *db, const struct table *table, const char *column)
{
    return sqlite3_table_column_metadata(db, "main", table->name, column, NULL, NULL, NULL, NULL,
                                         NULL) == SQLITE_OK;
}

// Whether the file is older than the table, or than its `column`. In a file of an earlier format,
// something of that name is the user's own.
static bool lacks(sqlite3 *db, int64_t format, const struct table *table,
                  const struct column *column)
{
    int since = column ? column->since : table->since;
    return since && (since > format || !exists(db, table, column ? column->name : NULL));
}

// It also brings SQLite's copy of the schema up to date, so that exists() cannot fail.
static bool read_format(sqlite3 *db, int64_t *format, GError **error)
{
    return db_integer(db, format, error, "PRAGMA user_version") &&
           db_exec(db, error, "SELECT 1 FROM sqlite_schema LIMIT 1");
}

static bool check_column(enum table_id id, int64_t format, sqlite3_stmt *info, GError **error)
{
    const struct table *table = &tables[id];
    const char *name = (const char *)sqlite3_column_text(info, INFO_NAME);
    const char *type = (const char *)sqlite3_column_text(info, INFO_TYPE);
    if (sqlite3_column_int(info, INFO_HIDDEN) ||
        (is_ours(table, name, format) && sqlite3_column_type(info, INFO_DEFAULT) != SQLITE_NULL))
        return fail_table(table, "has a column that is computed", error);
    // The reader finds its way by keys, and takes ids to be in their order.
    int place = place_in_key(id, name);
    if (g_ascii_strcasecmp(name, "rowid") == 0 || sqlite3_column_int(info, INFO_KEY) != place ||
        (place && g_ascii_strcasecmp(type, "INTEGER") != 0))
        return fail_table(table, "has another key", error);
    return true;
}

static bool check_table(sqlite3 *db, enum table_id id, int64_t format, GError **error)
{
    const struct table *table = &tables[id];
    if (lacks(db, format, table, NULL))
        return true;
    if (!exists(db, table, NULL))
        return fail_table(table, "is missing, or is a view", error);

    g_autofree char *sql = g_strdup_printf("PRAGMA table_xinfo(%s)", table->name);
    g_autoptr(sqlite3_stmt) info = db_prepare(db, sql, error);
    if (!info)
        return false;
    int rc;
    while ((rc = sqlite3_step(info)) == SQLITE_ROW)
        if (!check_column(id, format, info, error))
            return false;
    return rc == SQLITE_DONE || db_fail(db, error);
}

bool shape_check(sqlite3 *db, GError **error)
{
    // One lock for all, since a live recording's writer may make us wait for each.
    int64_t format;
    bool sound = db_exec(db, error, "BEGIN") && read_format(db, &format, error);
    for (int id = TABLE_RECORDING; sound && id < TABLE_COUNT; id++)
        sound = check_table(db, id, format, error);
    db_exec(db, NULL, "ROLLBACK");
    return sound;
}

bool shape_select_list(sqlite3 *db, const struct table *table, char **list, GError **error)
{
    *list = NULL;
    int64_t format;
    if (!read_format(db, &format, error))
        return false;
    if (lacks(db, format, table, NULL))
        return true;
    GString *text = g_string_new(NULL);
    for (const struct column *column = table->columns; column->name; column++)
        g_string_append_printf(text, "%s%s", text->len ? "," : "",
                               !lacks(db, format, table, column) ? column->name
                               : column->formerly                ? column->formerly
                                                                 : "NULL");
    *list = g_string_free(text, false);
    return true;
}

static bool check_name_is_free(sqlite3 *db, const struct table *table, const char *column,
                               GError **error)
{
    int64_t taken = column && exists(db, table, column);
    if (!column &&
        !db_integer(db, &taken, error,
                    "SELECT count(*) FROM sqlite_schema WHERE lower(name) = '%s'", table->name))
        return false;
    return !taken ||
           stall_fail(error, STALL_ERROR_RECORDING,
                      "format %d needs the name '%s%s%s', which was given to something "
                      "else in it; rename that with sqlite3",
                      FORMAT_VERSION, table->name, column ? "." : "", column ? column : "");
}

// `model` is an empty recording of this format.
static bool add_table(sqlite3 *db, sqlite3 *model, const struct table *table, GError **error)
{
    g_autoptr(sqlite3_stmt) query =
        db_prepare(model, "SELECT sql FROM sqlite_schema WHERE name = ?", error);
    if (!query)
        return false;
    sqlite3_bind_text(query, 1, table->name, -1, SQLITE_STATIC);
    if (sqlite3_step(query) != SQLITE_ROW)
        return db_fail(model, error);
    return check_name_is_free(db, table, NULL, error) &&
           db_exec(db, error, "%s", sqlite3_column_text(query, 0));
}

static bool add_column(sqlite3 *db, const struct table *table, const struct column *column,
                       GError **error)
{
    const char *type = column->type == COLUMN_TEXT || column->type == COLUMN_WORD ? "TEXT"
                       : column->type == COLUMN_REAL                              ? "REAL"
                                                                                  : "INTEGER";
    return check_name_is_free(db, table, column->name, error) &&
           db_exec(db, error, "ALTER TABLE %s ADD COLUMN %s %s", table->name, column->name, type) &&
           (!column->formerly || db_exec(db, error, "UPDATE %s SET %s = %s", table->name,
                                         column->name, column->formerly));
}

static bool upgrade_table(sqlite3 *db, int64_t format, const struct table *table, GError **error)
{
    if (lacks(db, format, table, NULL)) {
        g_autoptr(sqlite3) model = db_connect(NULL, error);
        return model && db_create_schema(model, error) && add_table(db, model, table, error);
    }
    for (const struct column *column = table->columns; column->name; column++)
        if (lacks(db, format, table, column) && !add_column(db, table, column, error))
            return false;
    return true;
}

// Nothing of ours reads a view, so one whose name the user has taken is left out.
static bool add_views(sqlite3 *db, GError **error)
{
    g_autoptr(sqlite3) model = db_connect(NULL, error);
    g_autoptr(sqlite3_stmt) views =
        model && db_create_schema(model, error)
            ? db_prepare(model, "SELECT name, sql FROM sqlite_schema WHERE type = 'view'", error)
            : NULL;
    while (views && sqlite3_step(views) == SQLITE_ROW) {
        int64_t taken;
        if (!db_integer(db, &taken, error,
                        "SELECT count(*) FROM sqlite_schema WHERE lower(name) = '%s'",
                        sqlite3_column_text(views, 0)) ||
            (!taken && !db_exec(db, error, "%s", sqlite3_column_text(views, 1))))
            return false;
    }
    return views;
}

bool shape_upgrade(sqlite3 *db, GError **error)
{
    int64_t format;
    if (!read_format(db, &format, error))
        return false;
    for (int id = TABLE_RECORDING; id < TABLE_COUNT; id++)
        if (!upgrade_table(db, format, &tables[id], error))
            return false;
    return format >= FORMAT_VERSION ||
           (add_views(db, error) && db_exec(db, error, "PRAGMA user_version=%d", FORMAT_VERSION));
}
