// A tool, such as perf, that prints its maker's binary files as text. It runs without a shell.
#pragma once

#include "profiler/import/text/bytes.h"

struct converter;

// Finds `program` in $PATH, or fails with the message `if_missing`.
struct converter *converter_new(const char *program, const char *if_missing, GError **error);
// Ends the program if it still runs, and removes the copy.
void converter_free(struct converter *converter);
typedef struct converter Converter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Converter, converter_free)

// Adds `count` of the bytes to a private file in $TMPDIR, whose name ends in `suffix`. Returns how
// many there were, or -1. If they end early none is kept, unless `count` is INT64_MAX.
int64_t converter_copy(struct converter *converter, const char *suffix, struct bytes *bytes,
                       int64_t count, GError **error);

// Runs it with `arguments` and then `path`, or the copy if that is NULL. Returns what it prints.
struct bytes *converter_start(struct converter *converter, const char *const *arguments,
                              const char *path, GError **error);

// Call it once all of that is read. False, with the program's own words, if it failed.
bool converter_wait(struct converter *converter, GError **error);
