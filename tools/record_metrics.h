// --metrics: keeps the file fresh from a thread of its own, since it may be a pipe that nobody
// reads. The recording matters more than its metrics, so trouble is only a warning in it.
#pragma once

#include "schema/writer.h"
#include "tools/record_target.h"

struct metrics_file;

// Fails if `path` cannot be written.
struct metrics_file *metrics_file_new(const char *path, struct writer *writer, GError **error);
void metrics_file_free(struct metrics_file *file);

// Takes `text`. While an earlier one is being written, only the latest waits.
void metrics_file_replace(struct metrics_file *file, char *text);

// Gives the latest text a second to be written.
void metrics_file_finish(struct metrics_file *file, struct target *target);
