// Checks that a file's tables are those of a recording. A file may come from anyone, and SQLite
// runs the SQL that is in it.
#pragma once

#include "schema/db.h"

// Fails unless each of our tables holds plain rows, under our columns and keys. Tables, views,
// indexes and plain columns that a user has added are allowed.
bool shape_check(sqlite3 *db, GError **error);
