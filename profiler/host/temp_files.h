// Files that a runtime writes only because we asked it to, and that we therefore remove.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

// An empty list. Freeing it removes the files: do that once the process's names have been read.
GPtrArray *temp_files_new(void);

// Expects the process to write `pattern`: a path as it sees it, with {pid} for its pid and, in the
// last part, * and ?. Only regular files of its user, written after `since_s` (Unix time), count.
void temp_files_expect(GPtrArray *temp_files, pid_t pid, const char *pattern, time_t since_s);

// Expects its perf map, unless it has one already. Returns whether it had none.
bool temp_files_expect_new_map(GPtrArray *temp_files, pid_t pid);
