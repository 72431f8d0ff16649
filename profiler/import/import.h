// Turns other tools' output into a recording. docs/import.md says what is read.
#pragma once

#include "profiler/import/options.h"
#include "schema/writer.h"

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
