// Turns other tools' output into a recording. docs/import.md says what is read.
#pragma once

#include "schema/recording.h"
#include "schema/writer.h"

enum { IMPORT_PROCESSOR_LIMIT = 1 << 20 };

// Text is as the user typed it; NULL if not given.
struct import_options {
    const char *type;    // one of import_types; detected if NULL
    const char *columns; // "NAME,...": a table's columns
    const char *span;    // "START:END": the time that the file covers
    int64_t processors;  // that the program had; 0 for what the file says
    // What the writer is adding to, of which only the header and the series are needed.
    const struct recording *into;
};

extern const char *const import_types[]; // NULL-terminated

// Reads `paths`, of which there is at least one and then NULL, as if they were joined, and fills in
// the writer's header. "-" is standard input. Doubts become notes. The caller finishes the writer;
// with `into`, nothing has been committed by then.
//
// Time is linear in the input's length, and memory stays under 100 MB but for JFR's events. It
// fails with a message past a line of 4 MiB, a stack of 16,384 frames, a file of 64 GiB, a table of
// 1,000 columns, 10,000 runs, or times that are 31 years apart.
bool import_files(const char *const *paths, const struct import_options *options,
                  struct writer *writer, GError **error);
bool import_file(const char *path, const struct import_options *options, struct writer *writer,
                 GError **error);
