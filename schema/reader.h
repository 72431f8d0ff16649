// Loads a recording, which may still be being written.
#pragma once

#include "schema/error.h"
#include "schema/recording.h"

struct reader;
struct writer;

// Checks that `path` is a recording that this version can read. A file that is not SQLite at all
// fails with STALL_ERROR_NOT_DATABASE. A journal left by a killed writer is rolled back, on a
// temporary copy if the file cannot be written.
struct reader *reader_open(const char *path, GError **error);

// Reads what a writer has published, through its own connection: so not while that one saves, nor
// after it is freed.
struct reader *reader_of_writer(struct writer *writer, GError **error);

// A recording in memory: the schema, then `sql`. It is given a header that runs from 0 to
// `end_ns`, unless `sql` inserts its own.
struct reader *reader_from_sql(int64_t end_ns, const char *sql, GError **error);

void reader_free(struct reader *reader);
typedef struct reader Reader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)

// As of reader_open or the latest reader_load.
const struct header *reader_header(const struct reader *reader);

// Later loads pass over the readings from more than `history_ns` before their range, so that
// following a live recording takes constant time. Not for one whose readings are being thinned.
void reader_limit_history(struct reader *reader, int64_t history_ns);

// Loads what touches `range`, which is in the recording's clock and may be SPAN_ALL. It reads a few
// milliseconds' worth at a time, so that a live writer is never locked out for long.
struct recording *reader_load(struct reader *reader, struct span range, GError **error);
