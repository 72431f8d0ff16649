// Where the lines of `watch` go: standard output, or the end of a file. They are written from a
// thread of their own, so a reader that stalls does not hold the recorder up.
#pragma once

#include "tools/record_status.h"

struct log;

// `path` is "-" for standard output. A file is made if it is missing, now or after a rotation.
// Fails if it cannot be written, or is a recording. Later trouble is told to `status`.
struct log *log_new(const char *path, struct status *status, GError **error);
void log_free(struct log *log);

bool log_is_terminal(const struct log *log);

// Takes `line`, which ends with a newline. While 4 MiB wait, it is dropped and counted.
void log_add(struct log *log, char *line);

// Call it now and then: it passes on what waits. Returns false once nothing can be written ever
// again, as when a pipe's reader has gone.
bool log_tend(struct log *log);

// Waits for the lines to be written, or for a second once we have been told to stop. Fails if any
// were lost, unless their reader had gone.
bool log_finish(struct log *log, GError **error);
