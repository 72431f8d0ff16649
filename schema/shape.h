// A file's tables: whether they are those of a recording, and what an earlier format lacks.
//
// A format only adds tables, columns that may be NULL, and words. tables.c says which format added
// each, and what a column is where a file lacks it.
#pragma once

#include "schema/db.h"

// Fails unless each of our tables holds plain rows, under our columns and keys: a file may come
// from anyone, and SQLite runs the SQL that is in it. Tables, views, indexes and plain columns that
// a user has added are allowed.
bool shape_check(sqlite3 *db, GError **error);

// Sets `list` to what to SELECT from the table to have each of its columns, whatever the file's
// format; to NULL if the file is older than the table. Free it with g_free.
bool shape_select_list(sqlite3 *db, const struct table *table, char **list, GError **error);

// Brings the file to this format, inside the caller's transaction. It reads the same afterwards.
bool shape_upgrade(sqlite3 *db, GError **error);
