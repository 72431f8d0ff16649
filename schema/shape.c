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

static bool has_column(const struct table *table, const char *name)
{
    const struct column *column = table->columns;
    while (column->name && g_ascii_strcasecmp(column->name, name) != 0)
        column++;
    return column->name;
}

static bool check_column(enum table_id id, sqlite3_stmt *info, GError **error)
{
    const struct table *table = &tables[id];
    const char *name = (const char *)sqlite3_column_text(info, INFO_NAME);
    const char *type = (const char *)sqlite3_column_text(info, INFO_TYPE);
    if (sqlite3_column_int(info, INFO_HIDDEN) ||
        (has_column(table, name) && sqlite3_column_type(info, INFO_DEFAULT) != SQLITE_NULL))
        return fail_table(table, "has a column that is computed", error);
    // The reader finds its way by keys, and takes ids to be in their order.
    int place = place_in_key(id, name);
    if (g_ascii_strcasecmp(name, "rowid") == 0 || sqlite3_column_int(info, INFO_KEY) != place ||
        (place && g_ascii_strcasecmp(type, "INTEGER") != 0))
        return fail_table(table, "has another key", error);
    return true;
}

static bool check_table(sqlite3 *db, enum table_id id, GError **error)
{
    const struct table *table = &tables[id];
    // A view is no table to this call, which does not look into it.
    int rc =
        sqlite3_table_column_metadata(db, "main", table->name, NULL, NULL, NULL, NULL, NULL, NULL);
    if (rc != SQLITE_OK)
        return rc == SQLITE_ERROR ? fail_table(table, "is missing, or is a view", error)
                                  : db_fail(db, error);

    g_autofree char *sql = g_strdup_printf("PRAGMA table_xinfo(%s)", table->name);
    g_autoptr(sqlite3_stmt) info = db_prepare(db, sql, error);
    if (!info)
        return false;
    while ((rc = sqlite3_step(info)) == SQLITE_ROW)
        if (!check_column(id, info, error))
            return false;
    return rc == SQLITE_DONE || db_fail(db, error);
}

bool shape_check(sqlite3 *db, GError **error)
{
    // One lock for all, since a live recording's writer may make us wait for each.
    bool sound = db_exec(db, error, "BEGIN; SELECT 1 FROM sqlite_schema LIMIT 1");
    for (int id = TABLE_RECORDING; sound && id < TABLE_COUNT; id++)
        sound = check_table(db, id, error);
    db_exec(db, NULL, "ROLLBACK");
    return sound;
}
