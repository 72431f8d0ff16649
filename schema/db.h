// The SQLite connection behind a recording. Only schema/ includes this.
#pragma once

#include "schema/error.h"
#include "schema/tables.h"

#include <sqlite3.h>

#define FORMAT_APPLICATION_ID 0x53545343 // "STSC"
// What we write. shape.h reads the earlier ones.
#define FORMAT_VERSION 2

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close_v2)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

// Connects to an existing file, or to memory if `path` is NULL. Nothing is read yet.
sqlite3 *db_connect(const char *path, GError **error);

// Connects to a recording, and explains what else the file is if it is none that we can read.
// With `may_copy`, a journal that cannot be rolled back in place is rolled back on a private copy.
sqlite3 *db_open(const char *path, bool may_copy, GError **error);

// The connection of a writer.
struct writer;
sqlite3 *writer_db(struct writer *writer);

bool db_create_schema(sqlite3 *db, GError **error);

// Sets `error` from the connection's last failure, and returns false. The message gives the cause
// and, but for STALL_ERROR_DAMAGED, the remedy; the caller adds which file it was.
bool db_fail(sqlite3 *db, GError **error);

sqlite3_stmt *db_prepare(sqlite3 *db, const char *sql, GError **error);
bool db_exec(sqlite3 *db, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);
// The first column of the query's first row; NONE if it has none, or that is NULL.
bool db_integer(sqlite3 *db, int64_t *value, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

// Binds a row's columns to the parameters from `first` on. Its strings are borrowed.
void db_bind_row(sqlite3_stmt *statement, int first, const struct table *table, const void *row);

// Fills `row` from the query's first columns. Strings go into `text`. A value that the table cannot
// hold fails. A word or a code that this version does not know is its column's `otherwise`.
bool db_read_row(sqlite3_stmt *query, const struct table *table, void *row, GStringChunk *text,
                 GError **error);

bool db_read_header(sqlite3 *db, struct header *header, GStringChunk *text, GError **error);
