// Follows /tmp/perf-PID.map in a process's own namespaces, as it appears, grows and is rewritten.
#pragma once

#include "schema/error.h"

#include <stdint.h>
#include <sys/types.h>

struct map_file;

// Learns where the process would write its map, so call it while the process lives. `task` is one
// of its threads.
struct map_file *map_file_new(pid_t pid, pid_t task);
void map_file_free(struct map_file *file);

// As the process knows it.
const char *map_file_path(const struct map_file *file);

struct map_text {
    GString *text;      // the caller's; new text is appended
    bool restarts;      // it is the start of the file, and not what follows the last text
    bool is_partial;    // more can be read at once
    int64_t written_ns; // when the file last changed, on CLOCK_MONOTONIC
};

// Reads up to a megabyte of what is new. A map that does not exist, or that an earlier process with
// this pid left, is empty. Fails if it is no regular file, or belongs to a user other than the
// process's or root.
bool map_file_read(struct map_file *file, struct map_text *text, GError **error);
