// Writes a command's result to a file, whole or not at all, and never over a recording.
#pragma once

#include "schema/error.h"

#include <stdio.h>

struct output {
    FILE *stream;                    // its errors are reported by output_commit
    char *path, *target, *temporary; // private
};

// Call it once the result is ready, since kill -9 leaves its hidden temporary file behind. "-" and
// /dev/stdout are stdout, a device or a pipe is written in place, and a symbolic link is followed.
// Any SQLite database is refused. Errors name the path, and no option.
struct output *output_open(const char *path, GError **error);

// Whether output_open is likely to succeed, so that a bad path fails before long work.
bool output_check(const char *path, GError **error);

// For a caller that adds to a file by itself: fails for a database.
bool output_check_appendable(const char *path, GError **error);

// Whether `path` stands for standard output.
bool output_is_stdout(const char *path);

// Says that `path` cannot be written for the errno `cause`, and returns false.
bool output_fail(const char *path, int cause, GError **error);

// Fails with STALL_ERROR_USAGE if `path` is the same file as `input`, which may be "-".
bool output_spares(const char *path, const char *input, GError **error);

// Writes all of `text`, waiting if it must. Unlike a stream, it leaves nothing for exit() to wait
// for. On failure it sets errno.
bool output_write(int fd, const char *text);

// Opens, writes `text` likewise, and commits.
bool output_replace(const char *path, const char *text, GError **error);

// Closes the stream and puts the file in place, with the permissions of the one that it replaces.
bool output_commit(struct output *output, GError **error);

// Without a commit, whatever was at the path stays as it was.
void output_free(struct output *output);
typedef struct output Output;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)
