// Rows that wait in memory for one transaction.
#pragma once

#include "schema/db.h"

struct batch;

struct batch *batch_new(void);
void batch_free(struct batch *batch);

// Copies the row and its strings. Past the limit of memory, detail becomes a loss row.
void batch_add(struct batch *batch, enum table_id table, const void *row);
// Leaves the row out. If it is detail, it becomes a loss row.
void batch_drop(struct batch *batch, enum table_id table, const void *row);
// Moves every row of `later` to the end of `batch`, likewise.
void batch_take(struct batch *batch, struct batch *later);
size_t batch_bytes(const struct batch *batch);

// Writes `header` and every row, or nothing. The batch is emptied only on success. A file of an
// earlier format is upgraded in the same transaction.
bool batch_commit(struct batch *batch, sqlite3 *db, const struct header *header, GError **error);

// Drops the statements that it prepared, before their connection closes.
void batch_disconnect(struct batch *batch);
